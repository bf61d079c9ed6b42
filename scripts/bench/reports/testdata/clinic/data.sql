-- Three years of made-up records. Scale 1 has 300,000 encounters and 3.9 million rows in all.
SELECT ceil(60000 * :scale)::int AS patients, ceil(300000 * :scale)::int AS encounters \gset
CREATE FUNCTION pg_temp.draw(i bigint, salt int, n int) RETURNS int LANGUAGE sql IMMUTABLE AS $$
  SELECT ((hashint8extended(i, salt) & 2147483647) % n)::int $$;
CREATE FUNCTION pg_temp.one_of(i bigint, salt int, items text[]) RETURNS text LANGUAGE sql IMMUTABLE AS $$
  SELECT items[1 + pg_temp.draw(i, salt, cardinality(items))] $$;
CREATE FUNCTION pg_temp.family(i bigint) RETURNS text LANGUAGE sql IMMUTABLE AS $$
  SELECT pg_temp.one_of(i, 91, '{Ander,Berg,Côt,van Dal,Eriks,Fern,Gó,Hall,Iwa,Jans,Kowal,Lind,Mac,Nú,O''Ne,Pet,Ås,Wei}')
    || pg_temp.one_of(i, 92, '{son,é,ez,ström,ski,ill,sen,mann,ford,ini,ová,berg}') $$;
CREATE FUNCTION pg_temp.given(i bigint) RETURNS text LANGUAGE sql IMMUTABLE AS $$
  SELECT pg_temp.one_of(i, 93, '{Ada,Bjørn,Chen,Dara,Émile,Fatima,Gus,Hana,Ivo,Jo,Kai,Léa,Mia,Noor,Omar,Pia,Rui,Zoë}') $$;

INSERT INTO site VALUES (1, 'Harbour General', 'America/Halifax'), (2, 'Lakeside', 'America/Toronto'), (3, 'Prairie Regional', 'America/Regina'),
  (4, 'Pacific University Hospital', 'America/Vancouver');
INSERT INTO department SELECT i, CASE WHEN i > 16 THEN 5 + (i - 1) % 12 WHEN i > 4 THEN 1 + (i - 1) % 4 END, 1 + (i - 1) % 4,
  pg_temp.one_of(i, 1, '{Cardiology,Surgery,Medicine,Paediatrics,Oncology,Orthopaedics,Neurology}') || ' ' || i, 8 + pg_temp.draw(i, 2, 30)
FROM generate_series(1, 60) i;
INSERT INTO clinician SELECT i, 1 + (i - 1) % 60, pg_temp.family(-i), pg_temp.given(-i), pg_temp.one_of(i, 1, '{consultant,resident,resident,nurse,nurse}'),
  date '1998-01-01' + pg_temp.draw(i, 2, 9000), 40 + pg_temp.draw(i, 3, 16000) / 100.0
FROM generate_series(1, 900) i;
INSERT INTO patient SELECT md5(i::text)::uuid, lpad(i::text, 9, '0'), pg_temp.family(i), pg_temp.given(i), pg_temp.one_of(i, 1, '{F,F,F,M,M,M,X}'),
  date '1930-01-01' + pg_temp.draw(i, 2, 33000), CASE WHEN pg_temp.draw(i, 3, 40) = 0 THEN date '2023-01-01' + pg_temp.draw(i, 4, 1095) END,
  CASE WHEN i % 31 > 0 THEN chr(65 + pg_temp.draw(i, 5, 20)) || pg_temp.draw(i, 6, 10) || chr(65 + pg_temp.draw(i, 7, 6)) || ' ' || 100 + pg_temp.draw(i, 8, 900) END,
  CASE i % 9 WHEN 0 THEN NULL WHEN 1 THEN '555' || i ELSE '(' || 200 + i % 700 || ') 555-' || lpad((i % 10000)::text, 4, '0') END,
  ('{penicillin,latex,peanut,sulfa,iodine,aspirin}'::text[])[1 + pg_temp.draw(i, 9, 14):1 + pg_temp.draw(i, 9, 14) + i % 2],
  nullif(pg_temp.one_of(i, 10, '{Provincial,Provincial,Provincial,Maple Mutual,Northern Life,Veterans,none}'), 'none')
FROM generate_series(1, :patients) i;
INSERT INTO condition_code SELECT chr(65 + i / 100) || lpad((i % 100)::text, 2, '0') || '.' || i % 7,
  pg_temp.one_of(i, 1, '{Acute,Chronic,Recurrent,Unspecified}') || ' ' || pg_temp.one_of(i, 2, '{infection,failure,fracture,inflammation,lesion}')
    || ' of ' || pg_temp.one_of(i, 3, '{heart,kidney,lung,liver,skin,hip}'), i % 5 = 0, pg_temp.draw(i, 4, 600) / 100.0
FROM generate_series(0, 1999) i;
INSERT INTO lab_test VALUES ('HB', 'Haemoglobin', 'g/L', 120, 170, '1 hour'), ('CREA', 'Creatinine', 'µmol/L', 50, 110, '2 hours'),
  ('K', 'Potassium', 'mmol/L', 3.5, 5.1, '1 hour'), ('NA', 'Sodium', 'mmol/L', 135, 145, '1 hour'), ('CRP', 'C-reactive protein', 'mg/L', 1, 10, '3 hours'),
  ('A1C', 'Glycated haemoglobin', '%', 4.0, 6.0, '1 day'), ('TROP', 'Troponin', 'ng/L', 2, 14, '45 minutes'), ('GLU', 'Glucose', 'mmol/L', 3.9, 7.8, '1 hour');

INSERT INTO encounter
SELECT i, md5((1 + least(pg_temp.draw(i, 1, :patients), pg_temp.draw(i, 2, :patients)))::text)::uuid, 1 + (clinician - 1) % 60, clinician, kind,
  pg_temp.one_of(i, 3, '{routine,routine,routine,routine,urgent,urgent,urgent,emergency,emergency,resuscitation}')::acuity, arrived,
  CASE WHEN i % 50 > 0 THEN arrived + wait END,
  CASE WHEN i % 400 > 0 THEN arrived + wait + CASE kind WHEN 'inpatient' THEN 600 + pg_temp.draw(i, 4, 16000) ELSE 15 + pg_temp.draw(i, 4, 300) END * interval '1 minute' END,
  CASE WHEN i % 50 = 0 THEN 'left unseen' WHEN pg_temp.draw(i, 5, 90) = 0 THEN 'died' ELSE pg_temp.one_of(i, 6, '{home,home,home,home,transfer,care home}') END,
  pg_temp.one_of(i, 7, '{Chest pain,chest pain,Shortness of breath,Fell at home,Fever,Fièvre et toux,Headache,Abdominal pain,Follow-up}')
    || pg_temp.one_of(i, 8, '{""," since morning",", worse at night"," after exercise"}') || ', ' || 1 + pg_temp.draw(i, 9, 20) || ' days',
  jsonb_build_object('arrival', pg_temp.one_of(i, 10, '{walk-in,walk-in,ambulance,referral}'), 'pain', pg_temp.draw(i, 11, 11),
    'language', pg_temp.one_of(i, 12, '{en,en,en,en,fr,fr,zh,pa,ar}'), 'screening', jsonb_build_object('smoker', i % 6 = 0, 'falls', pg_temp.draw(i, 13, 4)),
    'flags', to_jsonb(('{isolation,interpreter,wheelchair,frail}'::text[])[1 + pg_temp.draw(i, 14, 9):2 + pg_temp.draw(i, 14, 9)]))
FROM (SELECT i, 1 + pg_temp.draw(i, 20, 900) AS clinician, pg_temp.one_of(i, 21, '{emergency,emergency,outpatient,outpatient,inpatient}') AS kind,
    timestamptz '2023-01-01' + (i * 94608000 / :encounters + pg_temp.draw(i, 22, 300)) * interval '1 second' AS arrived,
    (60 + least(pg_temp.draw(i, 23, 20000), pg_temp.draw(i, 24, 20000))) * interval '1 second' AS wait
  FROM generate_series(1::bigint, :encounters) i) s;

INSERT INTO diagnosis SELECT encounter_id, n, chr(65 + c / 100) || lpad((c % 100)::text, 2, '0') || '.' || c % 7, n = 1 OR c % 9 > 0
FROM encounter, generate_series(1, 1 + pg_temp.draw(encounter_id, 30, 3)) n,
  least(pg_temp.draw(encounter_id, 30 + n, 2000), pg_temp.draw(encounter_id, 40 + n, 2000)) c;
INSERT INTO lab_result
SELECT i, encounter_id, test_code, taken, taken + target * (20 + pg_temp.draw(i, 2, 100)) / 100,
  CASE WHEN i % 97 > 0 THEN round(low + (high - low) * (pg_temp.draw(i, 3, 1300) - 100) / 1000, 1 + (i % 2)::int) END, 1 + pg_temp.draw(i, 4, 6)
FROM (SELECT encounter_id * 16 + n AS i, encounter_id, arrived_at + n * interval '50 minutes' AS taken,
    pg_temp.one_of(encounter_id * 16 + n, 1, '{HB,HB,CREA,CREA,K,NA,CRP,A1C,TROP,GLU}') AS test_code
  FROM encounter, generate_series(1, pg_temp.draw(encounter_id, 50, 8)) n) s JOIN lab_test USING (test_code) ORDER BY i;
INSERT INTO vital_sign
SELECT encounter_id, arrived_at::timestamp + n * interval '4 hours', 50 + least(pg_temp.draw(i, 1, 100), pg_temp.draw(i, 2, 100)),
  CASE WHEN i % 13 > 0 THEN 85 + pg_temp.draw(i, 3, 90) END, 36 + pg_temp.draw(i, 4, 35) / 10.0, 100 - least(pg_temp.draw(i, 5, 30), pg_temp.draw(i, 6, 30)) / 2.0
FROM (SELECT encounter_id, arrived_at, n, encounter_id * 32 + n AS i FROM encounter, generate_series(0, 5 + pg_temp.draw(encounter_id, 60, 20)) n WHERE kind = 'inpatient') s;
INSERT INTO prescription
SELECT i, encounter_id, ('{Amoxicillin,Ceftriaxone,Vancomycin,Metformin,Warfarin,Ibuprofen,Morphine,Ramipril,Paracetamol}'::text[])[drug], drug <= 3,
  5 * (1 + pg_temp.draw(i, 2, 100)) || pg_temp.one_of(i, 3, '{" mg",mg," mg oral"," mg IV"}'), 1 + pg_temp.draw(i, 4, 4),
  daterange(day, day + 1 + pg_temp.draw(i, 5, 28)), pg_temp.draw(i, 6, 90000) / 10000.0
FROM (SELECT encounter_id * 4 + n AS i, encounter_id, arrived_at::date AS day, 1 + pg_temp.draw(encounter_id * 4 + n, 1, 9) AS drug
  FROM encounter, generate_series(1, pg_temp.draw(encounter_id, 70, 3)) n) s;
INSERT INTO appointment
SELECT i, md5((1 + pg_temp.draw(i, 1, :patients))::text)::uuid, 1 + pg_temp.draw(i, 2, 900), day - pg_temp.draw(i, 3, 120), day,
  time '08:00' + pg_temp.draw(i, 4, 36) * interval '15 minutes', (1 + pg_temp.draw(i, 5, 4)) * interval '15 minutes',
  pg_temp.one_of(i, 6, '{kept,kept,kept,kept,kept,kept,kept,missed,cancelled,moved}'), pg_temp.draw(i, 7, 3) > 0
FROM (SELECT i, date '2023-01-01' + (i * 1095 / :encounters)::int AS day FROM generate_series(1::bigint, :encounters) i) s;
INSERT INTO claim
SELECT encounter_id, encounter_id, insurer, filed, CASE WHEN fate > 0 THEN filed + 5 + pg_temp.draw(encounter_id, 81, 100) END, billed,
  CASE WHEN fate = 1 THEN 0 WHEN fate > 1 THEN billed * (70 + pg_temp.draw(encounter_id, 82, 31)) / 100 END,
  CASE WHEN fate = 1 THEN pg_temp.one_of(encounter_id, 83, '{not covered,late,duplicate,coding error,no approval}') END
FROM (SELECT encounter_id, insurer, left_at::date + pg_temp.draw(encounter_id, 84, 20) AS filed, pg_temp.draw(encounter_id, 85, 12) AS fate,
    (5000 + pg_temp.draw(encounter_id, 86, CASE kind WHEN 'inpatient' THEN 3000000 ELSE 120000 END)) / 100.0 AS billed
  FROM encounter JOIN patient USING (patient_id) WHERE insurer IS NOT NULL AND left_at IS NOT NULL) s ORDER BY 1;
