package offload

import (
	"bytes"
	"slices"
	"sync/atomic"

	"accelproxy/eligibility"
	"accelproxy/frontend"
	"accelproxy/internal/settings"
	"accelproxy/internal/sqltext"
	"accelproxy/internal/wire"
	"accelproxy/priority"
)

// session follows one client.
type session struct {
	router *Router
	// id tells the nodes whose snapshot they keep.
	id uint64
	// pins counts its open snapshots, of which cursors can leave several.
	pins   atomic.Int32
	client frontend.Client
	class  priority.Class
	// settings are those of the latest probe. Short statements are routed by them alone, so stale is set by
	// whatever may change them, and once they were tuned, by the end of a transaction too.
	settings     settings.Settings
	stale, tuned bool
	// parsesOddly is set once the client has named one of parserSettings.
	parsesOddly bool
	// last is why the latest query stayed on the source, or nil if it did not.
	last *eligibility.Refusal
	ran  bool
}

// parserSettings shape a statement when it is parsed, and leave no trace of what they were then.
var parserSettings = []string{"transform_null_equals", "array_nulls", "standard_conforming_strings", "timezone_abbreviations", "lc_monetary"}

func (*session) Close() {}

func (s *session) Inspect(sql []byte) frontend.Statement {
	word, rest := sqltext.FirstKeyword(sql)
	is := func(keyword string) bool { return sqltext.Is(word, keyword) }
	switch {
	case is("select"), is("with"), is("table"):
		return s.query(sql)
	case sqltext.MayStoreQuery(sql):
		return s.query(sql)
	case is("show"):
		return s.show(rest)
	case is("explain"):
		return s.explain(rest)
	case is("set"), is("do"):
		s.noteSettings(rest)
	case is("reset"), is("discard"), is("commit"), is("end"), is("rollback"), is("abort"):
		s.stale = s.stale || s.tuned
	}
	return nil
}

func (s *session) query(sql []byte) *query {
	return &query{session: s, sql: string(sql), shape: s.router.shapes.Of(sql), horizon: s.router.horizon.Load(), stores: sqltext.MayStoreQuery(sql)}
}

// noteSettings reads a statement that may set some.
func (s *session) noteSettings(sql []byte) {
	lower := bytes.ToLower(sql)
	names := func(name string) bool { return bytes.Contains(lower, []byte(name)) }
	if names("accel") || names("current") {
		s.stale, s.tuned = true, true
	}
	s.parsesOddly = s.parsesOddly || slices.ContainsFunc(parserSettings, names)
}

var settingsSQL = "SELECT " + currentSettings(settings.Names[:])

// refresh reads the settings alone, which spares a new connection's look-ups the probe and the plan. If it fails,
// so will the probe, which says why.
func (s *session) refresh(backend wire.Backend) bool {
	batches, err := backend.Exec(wire.Request{SQL: settingsSQL})
	return err == nil && s.adopt(settings.Raw(firstRow(batches[0]))) == nil
}

func (s *session) adopt(raw settings.Raw) (err error) {
	if s.settings, err = settings.Parse(raw); err != nil {
		s.settings = settings.Default()
	}
	s.stale = err != nil
	return err
}

// route is the value of accel.last_route.
func (s *session) route() string {
	switch {
	case !s.ran:
		return ""
	case s.last == nil:
		return "accelerator"
	}
	return "source: " + s.last.Error()
}
