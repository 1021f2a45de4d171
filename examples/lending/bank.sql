-- Made-up applications and payments, in SQL that both SQLite and PostgreSQL take.
create table applications (
    id text primary key,
    customer text not null,
    amount numeric(10, 2) not null,
    income numeric(10, 2),
    is_open boolean not null default true
);

create table accounts (
    customer text primary key,
    missed_payments integer not null,
    updated_at timestamp not null
);

insert into applications (id, customer, amount, income) values
    ('A-01', 'C-11', 2500, 41000),
    ('A-02', 'C-12', 18000, 29500.50),
    ('A-03', 'C-13', 7200, 56000),
    ('A-04', 'C-14', 4000, 38000),
    ('A-05', 'C-15', 9900.99, 47250),
    ('A-06', 'C-16', 1200, null),
    ('A-07', 'C-17', 6500, 61000),
    ('A-08', 'C-18', 3100, 33400);

insert into accounts values
    ('C-11', 0, '2025-11-04 09:12'),
    ('C-12', 0, '2025-12-19 16:40'),
    ('C-13', 3, '2026-01-23 11:05'),
    ('C-16', 0, '2026-02-02 08:30'),
    ('C-17', 1, '2026-02-11 14:55'),
    ('C-18', 0, '2026-03-01 10:20');
