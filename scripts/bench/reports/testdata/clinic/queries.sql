-- Forty reports that a hospital's analysts and their tools would send. Do not tune anything on them.

-- name: visits_by_month_and_kind
SELECT to_char(arrived_at, 'YYYY-MM') AS month, kind, count(*) AS visits, count(DISTINCT patient_id) AS patients
FROM encounter GROUP BY 1, 2 ORDER BY 1, 2;

-- name: four_hour_target
SELECT s.name, date_trunc('quarter', e.arrived_at)::date AS quarter,
  round(100.0 * count(*) FILTER (WHERE e.left_at - e.arrived_at <= interval '4 hours') / count(*), 1) AS within_target
FROM encounter e JOIN department d USING (department_id) JOIN site s USING (site_id)
WHERE e.kind = 'emergency' GROUP BY 1, 2 ORDER BY 1, 2;

-- name: waiting_time_by_acuity
SELECT acuity, count(seen_at) AS seen, avg(seen_at - arrived_at) AS mean_wait,
  percentile_disc(0.9) WITHIN GROUP (ORDER BY seen_at - arrived_at) AS p90
FROM encounter WHERE kind = 'emergency' GROUP BY acuity ORDER BY acuity DESC;

-- name: arrivals_by_local_hour
SELECT s.name, extract(isodow FROM e.arrived_at AT TIME ZONE s.time_zone) AS weekday, extract(hour FROM e.arrived_at AT TIME ZONE s.time_zone) AS hour, count(*)
FROM encounter e JOIN department d USING (department_id) JOIN site s USING (site_id)
WHERE e.kind = 'emergency' AND e.arrived_at >= '2025-01-01' GROUP BY 1, 2, 3 ORDER BY 1, 2, 3;

-- name: length_of_stay_league
SELECT department, count(*) AS stays, round(avg(days), 2) AS mean_days, round(stddev_samp(days), 2) AS spread, rank() OVER (ORDER BY avg(days)) AS place
FROM stay GROUP BY department HAVING count(*) >= 10 ORDER BY place, department;

-- name: readmissions_in_30_days
WITH s AS (SELECT department, left_at, lead(arrived_at) OVER (PARTITION BY patient_id ORDER BY arrived_at, encounter_id) AS next_arrival FROM stay)
SELECT department, count(*) AS discharges, sum(CASE WHEN next_arrival < left_at + interval '30 days' THEN 1 ELSE 0 END) AS readmitted
FROM s GROUP BY 1 ORDER BY 3 DESC, 1;

-- name: midnight_bed_census
SELECT day::date, count(e.encounter_id) AS occupied, (SELECT sum(beds) FROM department) AS beds
FROM generate_series(timestamptz '2025-03-01', '2025-03-31', '1 day') AS day
LEFT JOIN encounter e ON e.kind = 'inpatient' AND e.arrived_at <= day AND e.left_at > day
GROUP BY 1 ORDER BY 1;

-- name: activity_up_the_hierarchy
WITH RECURSIVE below AS (
  SELECT department_id AS top, department_id FROM department
  UNION ALL SELECT b.top, d.department_id FROM below b JOIN department d ON d.parent_id = b.department_id)
SELECT d.name, count(*) AS encounters FROM below b JOIN encounter e USING (department_id) JOIN department d ON d.department_id = b.top
GROUP BY d.name ORDER BY 2 DESC, 1 LIMIT 20;

-- name: mortality_by_age_band
SELECT age_band(extract(year FROM age(e.arrived_at::date, p.born_on))::int) AS band, p.sex, count(*) AS stays,
  round(1000.0 * count(*) FILTER (WHERE outcome = 'died') / count(*), 2) AS deaths_per_thousand
FROM encounter e JOIN patient p USING (patient_id) WHERE e.kind = 'inpatient' GROUP BY ROLLUP (1, 2) ORDER BY 1, 2;

-- name: frequent_attenders
SELECT p.record_no, p.family_name || ', ' || p.given_name AS name, count(*) AS visits, max(e.arrived_at)::date AS latest
FROM patient p JOIN encounter e ON e.patient_id = p.patient_id
WHERE e.kind = 'emergency' AND e.arrived_at >= '2024-07-01' GROUP BY p.patient_id HAVING count(*) >= 4 ORDER BY visits DESC, name, 1 LIMIT 100;

-- name: commonest_main_diagnoses
SELECT c.code, c.title, count(*) AS cases, round(100.0 * count(*) / sum(count(*)) OVER (), 3) AS share
FROM diagnosis d JOIN condition_code c USING (code) WHERE d.rank = 1 GROUP BY c.code ORDER BY cases DESC, c.code LIMIT 25;

-- name: chapters_year_on_year
SELECT left(d.code, 1) AS chapter, count(*) FILTER (WHERE extract(year FROM arrived_at) = 2024) AS y2024, count(*) FILTER (WHERE extract(year FROM arrived_at) = 2025) AS y2025
FROM diagnosis d JOIN encounter USING (encounter_id) GROUP BY 1 ORDER BY 1;

-- name: conditions_found_together
SELECT substr(a.code, 1, 2) AS first, substr(b.code, 1, 2) AS second, count(*)
FROM diagnosis a JOIN diagnosis b ON a.encounter_id = b.encounter_id AND a.rank < b.rank GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2 LIMIT 30;

-- name: case_mix_index
SELECT department, round(avg(weight), 3) AS case_mix, round(sum(days) / nullif(sum(weight), 0), 3) AS days_per_unit
FROM stay JOIN (SELECT encounter_id, sum(weight) AS weight FROM diagnosis JOIN condition_code USING (code) GROUP BY 1) w USING (encounter_id)
GROUP BY 1 ORDER BY 2 DESC, 1;

-- name: patients_with_several_chronic_conditions
SELECT conditions, count(*) AS patients FROM (
  SELECT e.patient_id, count(DISTINCT d.code) AS conditions FROM encounter e JOIN diagnosis d USING (encounter_id)
  WHERE d.code IN (SELECT code FROM condition_code WHERE chronic) GROUP BY 1) s
GROUP BY 1 ORDER BY 1;

-- name: infections_caught_in_hospital
SELECT date_trunc('month', s.arrived_at) AS month, round(1000 * count(*) FILTER (WHERE EXISTS (
    SELECT 1 FROM diagnosis d JOIN condition_code c USING (code) WHERE d.encounter_id = s.encounter_id AND NOT d.on_arrival AND c.title ILIKE '%infection%')) / sum(days), 2) AS per_thousand_bed_days
FROM stay s GROUP BY 1 ORDER BY 1;

-- name: abnormal_results
SELECT t.name, t.unit, count(*) AS results, count(*) FILTER (WHERE value < low) AS below, count(*) FILTER (WHERE value > high) AS above,
  count(*) - count(value) AS spoiled, min(value), max(value)
FROM lab_result r JOIN lab_test t USING (test_code) GROUP BY t.test_code ORDER BY t.name;

-- name: laboratory_turnaround
SELECT test_code, percentile_cont(0.5) WITHIN GROUP (ORDER BY extract(epoch FROM reported_at - taken_at) / 60) AS median_minutes,
  round(avg((reported_at - taken_at > target)::int), 4) AS late
FROM lab_result JOIN lab_test USING (test_code) WHERE taken_at >= '2025-01-01' GROUP BY 1 ORDER BY 1;

-- name: analyser_drift
SELECT analyser, week, mean, mean - lag(mean) OVER (PARTITION BY analyser ORDER BY week) AS change FROM (
  SELECT analyser, date_trunc('week', taken_at)::date AS week, round(avg(value), 3) AS mean FROM lab_result WHERE test_code = 'K' GROUP BY 1, 2) s
ORDER BY 1, 2;

-- name: kidney_injury_alerts
SELECT encounter_id, taken_at, previous, value FROM (
  SELECT encounter_id, taken_at, value, lag(value) OVER (PARTITION BY encounter_id ORDER BY taken_at) AS previous FROM lab_result WHERE test_code = 'CREA') s
WHERE value >= 2.5 * previous ORDER BY taken_at DESC, encounter_id LIMIT 200;

-- name: latest_a1c_of_each_patient
SELECT width_bucket(value, 4, 7, 6) AS bucket, count(*) AS patients FROM (
  SELECT DISTINCT ON (e.patient_id) r.value FROM lab_result r JOIN encounter e USING (encounter_id)
  WHERE r.test_code = 'A1C' AND r.value IS NOT NULL ORDER BY e.patient_id, r.taken_at DESC, r.result_id) s
GROUP BY 1 ORDER BY 1;

-- name: tests_repeated_too_soon
SELECT a.test_code, count(*) AS repeats FROM lab_result a
WHERE a.taken_at >= '2025-07-01' AND EXISTS (
  SELECT FROM lab_result b WHERE b.encounter_id = a.encounter_id AND b.test_code = a.test_code AND b.taken_at < a.taken_at AND b.taken_at > a.taken_at - interval '2 hours')
GROUP BY 1 ORDER BY 2 DESC, 1;

-- name: early_warning_scores
SELECT warning_score(pulse, systolic) AS score, count(*) AS readings, count(DISTINCT encounter_id) AS stays
FROM vital_sign WHERE measured_at >= '2025-01-01' GROUP BY 1 ORDER BY 1;

-- name: fever_and_low_oxygen
SELECT e.outcome, count(*) AS stays, round(avg(v.highest)::numeric, 1) AS mean_peak, min(v.lowest) AS worst_oxygen
FROM (SELECT encounter_id, max(temperature) AS highest, min(oxygen) AS lowest FROM vital_sign GROUP BY 1 HAVING bool_or(temperature > 39 AND oxygen < 90)) v
JOIN encounter e USING (encounter_id) GROUP BY 1 ORDER BY 1;

-- name: missing_readings_by_shift
SELECT CASE WHEN measured_at::time BETWEEN '07:00' AND '18:59:59' THEN 'day' ELSE 'night' END AS shift, to_char(measured_at, 'Dy') AS weekday,
  count(*) AS readings, sum((systolic IS NULL)::int) AS without_pressure
FROM vital_sign GROUP BY 1, 2, extract(isodow FROM measured_at) ORDER BY 1, extract(isodow FROM measured_at);

-- name: days_of_antibiotics
SELECT drug, extract(year FROM lower(course))::int AS year, sum(upper(course) - lower(course)) AS days, sum((upper(course) - lower(course)) * per_day * unit_cost) AS cost
FROM prescription WHERE antibiotic GROUP BY CUBE (1, 2) ORDER BY 1, 2;

-- name: daily_doses
SELECT drug, dose LIKE '%IV' AS intravenous, round(avg(substring(dose FROM '^\d+')::int * per_day), 1) AS mean_mg, max(substring(dose FROM '^\d+')::int * per_day) AS most_mg
FROM prescription GROUP BY 1, 2 ORDER BY 1, 2;

-- name: interacting_drugs
SELECT count(DISTINCT ea.patient_id) AS patients, count(*) AS pairs
FROM prescription a JOIN encounter ea ON ea.encounter_id = a.encounter_id
JOIN encounter eb ON eb.patient_id = ea.patient_id JOIN prescription b ON b.encounter_id = eb.encounter_id
WHERE a.drug = 'Warfarin' AND b.drug = 'Ibuprofen' AND a.course && b.course;

-- name: prescribed_despite_allergy
SELECT c.family_name, c.given_name, c.grade, count(*) AS prescriptions
FROM prescription r JOIN encounter e USING (encounter_id) JOIN patient p USING (patient_id) JOIN clinician c USING (clinician_id)
WHERE r.drug = 'Amoxicillin' AND 'penicillin' = ANY (p.allergies) GROUP BY c.clinician_id ORDER BY 4 DESC, 1, 2, 3 LIMIT 50;

-- name: missed_appointments
SELECT least((day - booked_on) / 14, 6) * 2 AS weeks_ahead, reminded, count(*) AS booked, round(avg(CASE state WHEN 'missed' THEN 1.0 ELSE 0 END), 4) AS missed
FROM appointment WHERE state NOT IN ('cancelled', 'moved') GROUP BY 1, 2 ORDER BY 1, 2;

-- name: cost_of_unused_time
SELECT d.name, sum(a.length) AS lost, round(sum(extract(epoch FROM a.length) / 3600 * c.hourly_cost), 2) AS cost, string_agg(DISTINCT c.grade, '/' ORDER BY c.grade) AS grades
FROM appointment a JOIN clinician c USING (clinician_id) JOIN department d USING (department_id)
WHERE a.state = 'missed' GROUP BY d.name ORDER BY cost DESC, 1;

-- name: double_bookings
SELECT date_trunc('month', a.day)::date AS month, count(*) AS clashes
FROM appointment a JOIN appointment b ON a.clinician_id = b.clinician_id AND a.day = b.day AND a.appointment_id < b.appointment_id
WHERE a.starts < b.starts + b.length AND b.starts < a.starts + a.length AND a.state = 'kept' AND b.state = 'kept' GROUP BY 1 ORDER BY 1;

-- name: discharged_without_follow_up
SELECT s.department, count(*) AS patients FROM stay s
WHERE s.outcome = 'home' AND s.left_at >= '2025-01-01' AND NOT EXISTS (
  SELECT 1 FROM appointment a WHERE a.patient_id = s.patient_id AND a.day BETWEEN s.left_at::date AND s.left_at::date + 42)
GROUP BY 1 ORDER BY 2 DESC, 1;

-- name: unpaid_claims_by_age
SELECT insurer, sum(billed) FILTER (WHERE date '2026-01-31' - filed_on <= 30) AS "0-30", sum(billed) FILTER (WHERE date '2026-01-31' - filed_on BETWEEN 31 AND 90) AS "31-90",
  sum(billed) FILTER (WHERE date '2026-01-31' - filed_on > 90) AS "over 90", to_char(sum(billed), 'FM999,999,999.00') AS total
FROM claim WHERE settled_on IS NULL GROUP BY 1 ORDER BY 1;

-- name: reasons_for_denial
SELECT * FROM (
  SELECT insurer, initcap(denial) AS reason, count(*) AS claims, sum(billed) AS lost, row_number() OVER (PARTITION BY insurer ORDER BY sum(billed) DESC) AS n
  FROM claim WHERE denial IS NOT NULL GROUP BY insurer, denial) s
WHERE n <= 3 ORDER BY insurer, n;

-- name: income_to_date
SELECT s.name, date_trunc('month', c.settled_on)::date AS month, sum(c.paid) AS paid, sum(c.paid) / sum(c.billed) AS recovered,
  sum(sum(c.paid)) OVER (PARTITION BY s.name ORDER BY date_trunc('month', c.settled_on)::date) AS year_to_date
FROM claim c JOIN encounter e USING (encounter_id) JOIN department d USING (department_id) JOIN site s USING (site_id)
WHERE c.settled_on >= '2025-01-01' AND c.settled_on < '2026-01-01' GROUP BY 1, 2 ORDER BY 1, 2;

-- name: costliest_patients
SELECT percentile, count(*) AS patients, sum(cost) AS cost FROM (
  SELECT sum(billed) AS cost, ntile(100) OVER (ORDER BY sum(billed) DESC) AS percentile FROM claim JOIN encounter USING (encounter_id) GROUP BY patient_id) s
WHERE percentile <= 10 GROUP BY 1 ORDER BY 1;

-- name: interpreters_and_pain
SELECT intake ->> 'language' AS language, intake ->> 'arrival' AS arrival, count(*), round(avg((intake ->> 'pain')::int), 2) AS pain,
  count(*) FILTER (WHERE intake -> 'flags' ? 'interpreter') AS interpreted, count(*) FILTER (WHERE intake @> '{"screening": {"smoker": true}}') AS smokers
FROM encounter GROUP BY 1, 2 ORDER BY 1, 2;

-- name: respiratory_complaints_by_area
SELECT upper(split_part(p.postcode, ' ', 1)) AS area, count(*) AS visits
FROM encounter e JOIN patient p USING (patient_id)
WHERE e.complaint ~* '(breath|fever|fièvre|toux)' AND e.arrived_at >= '2024-10-01' AND p.postcode IS NOT NULL GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 40;

-- name: quality_of_records
SELECT 'patient without a valid phone' AS problem, count(*) FROM patient WHERE phone IS NULL OR length(regexp_replace(phone, '\D', '', 'g')) <> 10
UNION ALL SELECT 'visit after death', count(*) FROM encounter JOIN patient USING (patient_id) WHERE arrived_at::date > died_on
UNION ALL SELECT 'insured visit without a claim', count(*) FROM encounter e JOIN patient p USING (patient_id) LEFT JOIN claim c USING (encounter_id)
  WHERE p.insurer IS NOT NULL AND c.claim_id IS NULL
UNION ALL SELECT 'same name and birthday', count(*) FROM (SELECT FROM patient GROUP BY lower(family_name), lower(given_name), born_on HAVING count(*) > 1) s
ORDER BY 1;
