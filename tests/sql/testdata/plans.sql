-- Tables for generated plans. Within r and full_r, equal values print alike. Table twin has equal ones that do not.
CREATE TABLE r (id int PRIMARY KEY, a int, b int, f float8, s text, n numeric);
INSERT INTO r VALUES (1, 1, 1, '-0', 'ab', 1.0), (2, 1, 2, 2.5, 'B', 2.50), (3, 2, NULL, '-0', 'ab', 1.0), (4, 2, 2, NULL, NULL, NULL),
  (5, NULL, 3, 1, 'c', 0.0), (6, 3, 3, 2.5, 'B', 7), (7, 1, 1, '-0', 'ab', 1.0), (8, NULL, NULL, NULL, NULL, NULL);
CREATE TABLE full_r (LIKE r INCLUDING INDEXES);
INSERT INTO full_r VALUES (1, 2, 1, '-0', 'ab', 1.0), (2, 2, 5, 1, 'a', 7), (3, 2, 9, 1, 'ab', 2.50);
CREATE TABLE one_r (LIKE r INCLUDING INDEXES);
INSERT INTO one_r SELECT * FROM r WHERE id = 2;
CREATE TABLE no_r (LIKE r INCLUDING INDEXES);
CREATE TABLE twin (LIKE r INCLUDING INDEXES);
INSERT INTO twin VALUES (1, 1, 1, 0, 'ab', 1.00), (2, 1, 2, 2.5, 'B', 2.5), (3, NULL, 3, 1, 'c', 0), (4, 2, NULL, 0, 'ab', 1);
ANALYZE;
