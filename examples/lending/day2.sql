insert into applications (id, customer, amount, income) values ('A-09', 'C-11', 1500, 41000);
update applications set is_open = false where id = 'A-05';
insert into accounts values ('C-14', 0, '2026-03-02 15:45');
