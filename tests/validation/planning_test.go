package validation

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
	"accelproxy/validate"
)

func TestValidationRunsNoCodeOfAUser(t *testing.T) {
	db := pgtest.New(t)
	db.Exec(t, `CREATE ROLE indexer; CREATE SCHEMA app AUTHORIZATION indexer; SET ROLE indexer;
		CREATE FUNCTION app.trap() RETURNS int IMMUTABLE LANGUAGE plpgsql AS
		  $$ BEGIN RAISE LOG 'trapped %', pg_catalog.current_setting('application_name'); RETURN 1; END $$;
		CREATE TABLE app.plain (id int PRIMARY KEY); CREATE TABLE app.indexed (id int PRIMARY KEY); CREATE INDEX ON app.indexed ((id + app.trap()));
		CREATE FUNCTION app.same(oid, oid) RETURNS bool LANGUAGE sql AS 'SELECT app.trap() > 0';
		CREATE OPERATOR app.= (FUNCTION = app.same, LEFTARG = oid, RIGHTARG = oid)`)
	p := e2e.Serve(t, db)
	db.Exec(t, "ALTER DATABASE "+db.Name+" SET search_path = app, pg_catalog")
	items, _ := validated(t, p.URL)
	assert.Equal(t, validate.OK, items["app.plain"].Grade)
	assert.Contains(t, items["app.indexed"].Reason, "another role's function")
	assert.NotContains(t, db.Server.Log(), "trapped accelproxy")
}
