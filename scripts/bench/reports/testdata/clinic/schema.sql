-- A hospital group's records. It is unlike the shop on purpose, and nothing is tuned on it: its figure tells what a new user gets.
CREATE TYPE acuity AS ENUM ('routine', 'urgent', 'emergency', 'resuscitation');
CREATE DOMAIN amount AS numeric(12, 2) CHECK (VALUE >= 0);

CREATE TABLE site (site_id smallint PRIMARY KEY, name varchar(60) NOT NULL, time_zone text NOT NULL);
CREATE TABLE department (
  department_id int PRIMARY KEY, parent_id int, site_id smallint NOT NULL, name varchar(80) NOT NULL, beds int NOT NULL);
CREATE TABLE clinician (
  clinician_id int PRIMARY KEY, department_id int NOT NULL, family_name text NOT NULL, given_name text NOT NULL,
  grade varchar(20) NOT NULL, hired_on date NOT NULL, hourly_cost amount NOT NULL);
CREATE TABLE patient (
  patient_id uuid PRIMARY KEY, record_no char(9) NOT NULL, family_name text NOT NULL, given_name text NOT NULL, sex char(1) NOT NULL,
  born_on date NOT NULL, died_on date, postcode varchar(8), phone text, allergies text[] NOT NULL, insurer varchar(30));
CREATE TABLE condition_code (code varchar(7) PRIMARY KEY, title text NOT NULL, chronic boolean NOT NULL, weight numeric(4, 2) NOT NULL);
CREATE TABLE encounter (
  encounter_id bigint PRIMARY KEY, patient_id uuid NOT NULL, department_id int NOT NULL, clinician_id int NOT NULL,
  kind varchar(12) NOT NULL, acuity acuity NOT NULL, arrived_at timestamptz NOT NULL, seen_at timestamptz, left_at timestamptz,
  outcome varchar(20), complaint text, intake jsonb NOT NULL);
CREATE TABLE diagnosis (encounter_id bigint, rank smallint, code varchar(7) NOT NULL, on_arrival boolean NOT NULL, PRIMARY KEY (encounter_id, rank));
CREATE TABLE lab_test (test_code varchar(8) PRIMARY KEY, name text NOT NULL, unit text NOT NULL, low numeric NOT NULL, high numeric NOT NULL, target interval NOT NULL);
CREATE TABLE lab_result (
  result_id bigint, encounter_id bigint NOT NULL, test_code varchar(8) NOT NULL, taken_at timestamptz, reported_at timestamptz NOT NULL,
  value numeric, analyser smallint NOT NULL, PRIMARY KEY (result_id, taken_at)) PARTITION BY RANGE (taken_at);
CREATE TABLE lab_result_2023 PARTITION OF lab_result FOR VALUES FROM (MINVALUE) TO ('2024-01-01');
CREATE TABLE lab_result_2024 PARTITION OF lab_result FOR VALUES FROM ('2024-01-01') TO ('2025-01-01');
CREATE TABLE lab_result_2025 PARTITION OF lab_result FOR VALUES FROM ('2025-01-01') TO (MAXVALUE);
-- Bedside monitors write this, and it has no key.
CREATE TABLE vital_sign (
  encounter_id bigint NOT NULL, measured_at timestamp NOT NULL, pulse smallint, systolic smallint, temperature real, oxygen double precision);
CREATE TABLE prescription (
  prescription_id bigint PRIMARY KEY, encounter_id bigint NOT NULL, drug text NOT NULL, antibiotic boolean NOT NULL,
  dose text NOT NULL, per_day smallint NOT NULL, course daterange NOT NULL, unit_cost numeric(9, 4) NOT NULL);
CREATE TABLE appointment (
  appointment_id bigint PRIMARY KEY, patient_id uuid NOT NULL, clinician_id int NOT NULL, booked_on date NOT NULL, day date NOT NULL,
  starts time NOT NULL, length interval NOT NULL, state varchar(10) NOT NULL, reminded boolean NOT NULL);
CREATE TABLE claim (
  claim_id bigint PRIMARY KEY, encounter_id bigint NOT NULL, insurer varchar(30) NOT NULL, filed_on date NOT NULL, settled_on date,
  billed amount NOT NULL, paid amount, denial varchar(40));

CREATE FUNCTION age_band(years int) RETURNS text LANGUAGE sql IMMUTABLE AS $$
  SELECT CASE WHEN years < 18 THEN 'child' WHEN years < 45 THEN '18-44' WHEN years < 65 THEN '45-64' ELSE '65+' END $$;
CREATE FUNCTION warning_score(pulse int, systolic int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
  RETURN CASE WHEN pulse > 130 THEN 3 WHEN pulse > 110 THEN 2 WHEN pulse > 90 THEN 1 ELSE 0 END
    + CASE WHEN systolic < 91 THEN 3 WHEN systolic < 101 THEN 2 WHEN systolic < 111 THEN 1 ELSE 0 END;
END $$;
CREATE VIEW stay AS
  SELECT e.*, d.name AS department, d.site_id, extract(epoch FROM left_at - arrived_at) / 86400 AS days
  FROM encounter e JOIN department d USING (department_id) WHERE kind = 'inpatient' AND left_at IS NOT NULL;
