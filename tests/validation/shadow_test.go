package validation

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
)

func TestShadowMode(t *testing.T) {
	db := pgtest.New(t)
	db.Exec(t, sales, `CREATE SCHEMA mine; CREATE VIEW mine.sales AS SELECT * FROM public.sales WHERE id <= 2000;
		CREATE ROLE reporter LOGIN; CREATE ROLE outsider LOGIN; CREATE ROLE shadow LOGIN NOINHERIT IN ROLE reporter;
		GRANT USAGE ON SCHEMA mine TO reporter; GRANT SELECT ON mine.sales TO reporter; GRANT SELECT ON public.sales TO outsider;
		ALTER DATABASE `+db.Name+` SET accel.mode = 'none'`)
	p := e2e.Serve(t, db, "--shadow-source", as(t, db.URL, "shadow"), "--shadow-min-time", "0s", "--shadow-interval", "1h")
	damage(t, p, map[string]func(string) string{"sales": func(table string) string { return "UPDATE " + table + " SET c2 = 'lost' WHERE c1 = 1777" }})
	write(t, db, raise)

	client := pgtest.Connect(t, as(t, p.URL, "reporter"))
	_, err := client.Exec(t.Context(), "SET search_path = mine; SET TimeZone = 'Asia/Tokyo'; BEGIN")
	require.NoError(t, err)
	reply := e2e.Ask(t, client, 1, "SELECT count(*) + extract(hour FROM min(sold)) FROM sales WHERE id > $1 HAVING sum(amount) > 0", "1000")
	assert.Len(t, reply.Rows, 1)
	e2e.Ask(t, client, 0, "SELECT sum(amount), now() FROM sales")
	reply = e2e.Ask(t, client, 0, "SELECT count(*) FROM sales WHERE region = 'lost'")
	assert.Equal(t, "0", *reply.Rows[0][0])
	assert.Equal(t, "source: mode_none", e2e.Route(t, client))
	e2e.Ask(t, pgtest.Connect(t, as(t, p.URL, "outsider")), 0, "SELECT max(id) FROM sales")

	// 1,000 rows of the role's own view, and the 1,001st hour after midnight UTC is 2 o'clock in Tokyo.
	p.WaitFor(t, "SELECT count(*) = 1 FROM accel.validations WHERE run = 'shadow' AND role = 'reporter' AND grade = 'ok' AND accelerator_summary = 1002")
	p.WaitFor(t, "SELECT grade = 'ok' FROM accel.validations WHERE name = 'SELECT sum(amount), now() FROM sales'")
	p.WaitFor(t, "SELECT grade = 'probably not ok' AND action LIKE '%allow_query%' FROM accel.validations WHERE name LIKE '%region = $1'")
	p.WaitFor(t, "SELECT grade = 'not accelerated' AND reason LIKE '%member of outsider' FROM accel.validations WHERE role = 'outsider'")

	db.Exec(t, "ALTER ROLE shadow SUPERUSER")
	e2e.Ask(t, client, 0, "SELECT min(id) FROM sales")
	p.WaitFor(t, "SELECT count(*) = 1 FROM accel.validations WHERE name = 'shadow mode'")
	assert.Contains(t, p.Log(), "no attribute but LOGIN")
}
