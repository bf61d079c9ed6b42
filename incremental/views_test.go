package incremental_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/internal/replica"
	"accelproxy/internal/testkit/pgtest"
)

func TestMaterializedViews(t *testing.T) {
	t.Parallel()
	r := newRig(t, pgtest.New(t), oneTable, `CREATE MATERIALIZED VIEW m AS SELECT id, v, 'x' || v note FROM t WITH NO DATA; CREATE UNIQUE INDEX ON m (id)`)
	r.start().reason("m", "REFRESH MATERIALIZED VIEW")
	for _, refresh := range []string{"", "CONCURRENTLY", "CONCURRENTLY", ""} {
		// same requires the first answer to be right.
		r.exec("UPDATE t SET v = v + 1; REFRESH MATERIALIZED VIEW " + refresh + " m")
		r.same("m", "t")
	}
	before := r.fresh("m")
	r.exec("ANALYZE m", "VACUUM m", "ALTER MATERIALIZED VIEW m RENAME note TO remark")
	require.Equal(t, before.Name, r.same("m").Name)

	// A query saw the view before a refresh whose commit its other table already holds.
	request := r.probe("m", "t")
	r.exec("UPDATE t SET v = v + 1; REFRESH MATERIALIZED VIEW CONCURRENTLY m")
	r.fresh("t")
	_, err := r.pin(request)
	_, refused := errors.AsType[*replica.Refusal](err)
	require.True(t, refused, err)

	r.same("m")
	r.stopAndRelease()
	r.exec("UPDATE t SET v = 0; REFRESH MATERIALIZED VIEW CONCURRENTLY m")
	r.start().same("m")
	r.exec("REFRESH MATERIALIZED VIEW m WITH NO DATA")
	require.NotEmpty(t, r.refusal("m"))
}
