-- Texts of up to three pieces that collations disagree on, and all short texts of a few letters.
CREATE COLLATION czech (provider = icu, locale = 'cs');
CREATE COLLATION by_number (provider = icu, locale = 'cs-u-kn-true');
CREATE TABLE texts (id int PRIMARY KEY, k int, s text);
INSERT INTO texts SELECT i, i % 5, CASE WHEN i % 97 > 0 THEN concat(p[i % 31], p[i / 7 % 33], p[i / 67 % 37]) END
FROM generate_series(1, 2500) i, string_to_array(U&'a,A,b,c,h,H,I,i,ı,İ, ,-,_,.,2,10,é,É,e\0301,ß,ss,Σ,σ,й,Ё,中,٣,\00A0,ǆ,👍', ',') p;
CREATE TABLE short_texts (id serial PRIMARY KEY, s text);
INSERT INTO short_texts (s) SELECT DISTINCT concat(a, b, c, d, e) FROM unnest('{a,b,/,""}'::text[]) a, unnest('{a,b,/,""}'::text[]) b, unnest('{a,b,/,é}'::text[]) c,
  unnest('{a,b,""}'::text[]) d, unnest('{a,/,""}'::text[]) e;
INSERT INTO short_texts (s) SELECT concat(a, b, 'a') FROM unnest(ARRAY['É', 'A', '.', ' ', E'\n', '1', '٣', 'ß', 'ς', 'σ', U&'\212A', '-']) a, unnest('{b,É,""}'::text[]) b;
INSERT INTO short_texts (s) VALUES (''), (NULL);
ANALYZE;
