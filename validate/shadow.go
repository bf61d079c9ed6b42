package validate

import (
	"context"
	"errors"
	"slices"
	"time"

	"accelproxy/control/history"
	"accelproxy/internal/background"
	"accelproxy/internal/wire"
)

// mostShadowed bounds one day's items. Past it, only differences are added.
const mostShadowed = 1000

const (
	// A sampled query can call its role's own functions, and those can RESET ROLE. They must gain nothing by it.
	privilegedSQL = `SELECT rolsuper OR rolreplication OR rolbypassrls OR rolcreaterole OR rolcreatedb FROM pg_catalog.pg_roles
WHERE rolname OPERATOR(pg_catalog.=) session_user`
	adoptSQL = `SELECT pg_catalog.set_config(key, value, true) FROM pg_catalog.json_each_text($1::pg_catalog.json)
JOIN pg_catalog.pg_settings ON name OPERATOR(pg_catalog.=) key AND setting OPERATOR(pg_catalog.<>) value`
)

var errPrivileged = errors.New("the role of --shadow-source runs clients' SQL, so it must have no attribute but LOGIN")

// shadow compares the samples one at a time, and rests as long as it has worked.
func (s *Service) shadow(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case taken := <-s.sampler.samples:
			began := time.Now()
			item, err := s.compareSample(ctx, taken)
			if ctx.Err() != nil {
				return
			}
			if err != nil {
				s.Logger.Error("shadow mode cannot compare", "error", err)
				item = Item{Kind: queryItem, Name: "shadow mode", Grade: NotAccelerated, Reason: "it cannot compare; see the proxy's log", Interrupted: true}
			}
			items := []Item{item}
			s.quarantine(ctx, items)
			s.keep(s.today().with(items[0]))
			background.Sleep(ctx, time.Since(began))
		}
	}
}

// compareSample connects anew, so that nothing of one client's query is left for the next.
func (s *Service) compareSample(ctx context.Context, taken sample) (Item, error) {
	session, closeAll, err := openLocal(ctx, s.ShadowSource, s.Offload)
	if err != nil {
		return Item{}, err
	}
	defer closeAll()
	var privileged bool
	if err := session.conn.QueryRow(ctx, privilegedSQL).Scan(&privileged); err != nil {
		return Item{}, err
	}
	if privileged {
		return Item{}, errPrivileged
	}
	session.redacted = true
	session.settings = append(session.settings, setting("role", taken.Role), wire.Request{SQL: adoptSQL, Params: []wire.Param{{Value: taken.Settings}}})
	item, err := session.checkQuery(ctx, history.Text(taken.query.SQL), taken.query)
	if item.Role != taken.Role {
		item.Reason += "; the role of --shadow-source must be a member of " + taken.Role
	}
	item.Role = taken.Role
	return item, err
}

func (s *Service) today() Run {
	for _, run := range s.store.list() {
		if run.Kind == shadowRun && run.At.Local().Format(time.DateOnly) == time.Now().Format(time.DateOnly) {
			return run
		}
	}
	return newRun(shadowRun)
}

// with keeps the latest item of each shape and role, unless an earlier one was a difference.
func (r Run) with(item Item) Run {
	r.Items = slices.Clone(r.Items)
	switch at := slices.IndexFunc(r.Items, func(old Item) bool { return old.Shape == item.Shape && old.Role == item.Role }); {
	case at >= 0 && r.Items[at].Grade != ProbablyNotOK:
		r.Items[at] = item
	case at < 0 && (len(r.Items) < mostShadowed || item.Grade == ProbablyNotOK):
		r.Items = append(r.Items, item)
	}
	return r
}
