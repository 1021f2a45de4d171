-- The macros that arithmetic.py puts in a query.
--
-- A macro writes its argument out at each mention, so `[f(_v) FOR _v IN [x]][1]` names it once.
-- What a query passes must stay out of `f`, where DuckDB fails on an aggregate or a subquery.
-- Without the underscore, an alias of the query's would hide the name in HAVING.

SET error_on_division_by_zero = false;

CREATE MACRO finite(x) AS [CASE WHEN isfinite(_v) THEN _v END FOR _v IN [x]][1];

-- `plain` gives the type. The branch that is not taken is never run.
CREATE MACRO if_float(plain, better) AS
    CASE WHEN typeof(plain) = 'DOUBLE' THEN cast_to_type(better, plain) ELSE plain END;

-- The power of ten that puts that many digits of a number of this size before the point.
CREATE MACRO scale_for(size, digits) AS
    pow(10, greatest(least(digits - 1 - floor(log10(size + 1e-30)), 22), 2));
CREATE MACRO is_whole(x, scale) AS abs(x * scale) < 4.5e15 AND round(x * scale) / scale = x;
CREATE MACRO is_short(x) AS is_whole(x, scale_for(abs(x), 15));

-- The decimal at that scale that is within `room` of x, if there is one.
CREATE MACRO snapped(x, scale, room) AS [
    CASE WHEN abs(x) < 4.5e13 AND abs(round(x * _s) / _s - x) <= room THEN round(x * _s) / _s END
FOR _s IN [scale]][1];

-- No decimal holds a third. A result that all but hits a decimal of 12 digits is that decimal.
CREATE MACRO settled(x, size) AS CASE WHEN isfinite(x)
    THEN coalesce(snapped(x, scale_for(size, 12), least(2e-15 * size, 1e-3)), x) + 0e0 END;
-- But `a * 1` and `a + 0` keep all the digits of `a`.
CREATE MACRO settled_from(x, a, b, size) AS
    CASE WHEN abs(x) IN (abs(a), abs(b)) THEN finite(x) ELSE settled(x, size) END;

-- Operands of up to 15 digits are scaled to whole numbers, on which floats are exact.
CREATE MACRO float_add(a, b) AS [CASE
    WHEN is_whole(a, _u) AND is_whole(b, _u) THEN (round(a * _u) + round(b * _u)) / _u
    ELSE settled_from(a + b, a, b, greatest(abs(a), abs(b)))
END FOR _u IN [scale_for(greatest(abs(a), abs(b)), 15)]][1];

CREATE MACRO float_subtract(a, b) AS float_add(a, -b);

CREATE MACRO float_divide(a, b) AS [CASE
    WHEN b = 0 THEN NULL
    WHEN is_whole(a, _u) AND is_whole(b, _u) THEN round(a * _u) / round(b * _u) + 0e0
    ELSE settled_from(a / b, a, b, abs(a / b))
END FOR _u IN [scale_for(greatest(abs(a), abs(b)), 15)]][1];

CREATE MACRO float_quotient(a, b) AS trunc(float_divide(a, b));

CREATE MACRO float_remainder(a, b) AS [CASE
    WHEN b = 0 THEN NULL
    WHEN is_whole(a, _u) AND is_whole(b, _u) THEN round(a * _u) % round(b * _u) / _u + 0e0
    WHEN abs(a / b) BETWEEN 0.5 AND 1e9 AND settled(a / b, abs(a / b)) % 1 = 0 THEN 0
    ELSE finite(a % b)
END FOR _u IN [scale_for(greatest(abs(a), abs(b)), 15)]][1];

-- A product is off by three roundings at most.
CREATE MACRO float_multiply(a, b) AS [CASE
    WHEN _p = a * b AND is_short(a) AND is_short(b)
    THEN coalesce(snapped(_p, scale_for(abs(_p), 15), 3.4e-16 * abs(_p)), _p)
    ELSE _p
END FOR _p IN [settled_from(a * b, a, b, abs(a * b))]][1];

-- A sum is taken in DECIMAL, but for the terms that do not fit one.
CREATE MACRO only_float(x) AS
    [CASE WHEN typeof(_v) = 'DOUBLE' THEN _v::DOUBLE END FOR _v IN [x]][1];
CREATE MACRO fits(x) AS abs(x) < 1e20 AND (abs(x) >= 1e7 OR is_whole(x, 1e8));
CREATE MACRO magnitude(x) AS abs(only_float(x));
CREATE MACRO float_part(x) AS [CASE WHEN NOT fits(_v) THEN _v END FOR _v IN [only_float(x)]][1];
CREATE MACRO decimal_part(x) AS [CASE
    WHEN NOT fits(_v) THEN NULL
    WHEN abs(_v) < 1e7 THEN _v::DECIMAL(18, 8)::DECIMAL(38, 8)
    ELSE _v::VARCHAR::DECIMAL(38, 8)
END FOR _v IN [only_float(x)]][1];

CREATE MACRO total_of(decimals, floats, largest) AS CASE
    WHEN floats IS NULL THEN settled_from(decimals, largest, largest, abs(decimals))
    ELSE [settled_from(_t, largest, largest, greatest(largest, abs(_t)))
        FOR _t IN [coalesce(decimals, 0) + floats]][1]
END;
CREATE MACRO float_sum(decimals, floats, largest) AS
    [total_of(_o[1], _o[2], _o[3]) FOR _o IN [[decimals::VARCHAR::DOUBLE, floats, largest]]][1];

CREATE MACRO paper_sum(plain, total) AS if_float(plain, total);
CREATE MACRO paper_avg(plain, total, count) AS if_float(plain, [
    coalesce(float_divide(_o[1], _o[2]), finite(_o[3]))
FOR _o IN [[total, count::DOUBLE, only_float(plain)]]][1]);

CREATE MACRO paper_list(plain, numbers) AS if_float(plain, [
    settled(_o[1], _o[2])
FOR _o IN [[only_float(plain), list_sum([abs(_n::DOUBLE) FOR _n IN numbers])]]][1]);

CREATE MACRO paper_result(x) AS
    [if_float(_v, settled(_v::DOUBLE, abs(_v::DOUBLE))) FOR _v IN [x]][1];

-- x, or y where the two differ only by the roundings on two ways to one fraction.
CREATE MACRO float_near(x, y) AS
    CASE WHEN abs(x - y) <= least(2e-15 * abs(x), 1e-3) THEN y ELSE x END;
CREATE MACRO near(x, y) AS [
    if_float(_o['x'], float_near(_o['x']::DOUBLE, _o['y']::DOUBLE))
FOR _o IN [{'x': x, 'y': y}]][1];

CREATE MACRO number_as_float(x DOUBLE) AS x::DOUBLE, (x) AS x;
CREATE MACRO fractional(x) AS [number_as_float(_v) FOR _v IN [x]][1];
