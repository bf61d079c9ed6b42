package advise

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"accelproxy/control/history"
	"accelproxy/eligibility/tree"
	"accelproxy/internal/direct"
	"accelproxy/internal/report"
	"accelproxy/internal/sqltext/sqlfiles"
	"accelproxy/offload"
)

const formatVersion = 1

// Config names a database and its workload, which is that of pg_stat_statements unless another is given.
type Config struct {
	URL string
	// Publication is the one whose tables are already copied.
	Publication string
	Files       []sqlfiles.Statement
	// History takes the workload from the proxy that URL names.
	History bool
	// Measure runs the files' eligible queries once, to learn their time.
	Measure bool
}

// Study is the result.
type Study struct {
	Version  int       `json:"version"`
	At       time.Time `json:"at"`
	Database string    `json:"database"`
	Workload string    `json:"workload"`
	// The shares of distinct statements, of calls and of the source's time that would be offloaded, from 0 to 1.
	StatementShare float64 `json:"statement_share"`
	CallShare      float64 `json:"call_share"`
	TimeShare      float64 `json:"time_share"`
	// Speedup is that of the offloaded statements, and OverallSpeedup that of the whole workload.
	Speedup        float64      `json:"estimated_speedup"`
	OverallSpeedup float64      `json:"estimated_overall_speedup"`
	Tables         []Table      `json:"tables"`
	Blockers       []Blocker    `json:"blockers"`
	Indexes        []Index      `json:"indexes"`
	Statements     []*Statement `json:"statements"`
}

// Blocker is one cause for which statements stay on the source.
type Blocker struct {
	Reason     string  `json:"reason"`
	Detail     string  `json:"detail,omitempty"`
	Fix        string  `json:"fix"`
	Statements int     `json:"statements"`
	TimeShare  float64 `json:"time_share"`
}

// sessionSQL keeps the study from waiting behind the application, and where it may, out of the statistics.
const sessionSQL = `SET default_transaction_read_only = on; SET lock_timeout = '2s'; SET plan_cache_mode = force_generic_plan;
	SET accel.mode = 'none';
	SELECT set_config('pg_stat_statements.track', 'none', false) WHERE current_setting('is_superuser')::bool`

// Run makes a study.
func Run(ctx context.Context, config Config) (*Study, error) {
	conn, err := direct.ConnectAny(ctx, config.URL, history.AdviseApplication)
	if err != nil {
		return nil, err
	}
	defer conn.Close(context.Background())
	study := &Study{Version: formatVersion, At: time.Now()}
	if _, err = conn.Exec(ctx, sessionSQL); err == nil {
		err = conn.QueryRow(ctx, "SELECT current_database()::text").Scan(&study.Database)
	}
	switch {
	case err != nil:
	case config.Files != nil:
		study.Workload, study.Statements = "files", fromFiles(config.Files)
	case config.History:
		study.Workload = "the proxy's history"
		study.Statements, err = fromHistory(ctx, conn)
	default:
		study.Workload = "pg_stat_statements"
		study.Statements, err = fromStatistics(ctx, conn)
	}
	if err == nil && len(study.Statements) == 0 {
		err = errors.New(study.Workload + " holds no statement yet")
	}
	if err != nil {
		return nil, err
	}
	a := &assessor{pipeline: offload.New(offload.Config{}), conn: conn, measure: config.Measure, tables: map[uint32]*tree.Relation{}}
	if a.leaves, err = readLeaves(ctx, conn, config.URL, config.Publication); err != nil {
		return nil, fmt.Errorf("list the tables: %w", err)
	}
	if config.Files == nil {
		if a.untrusted, err = readUntrusted(ctx, conn); err != nil {
			return nil, fmt.Errorf("list other roles' functions: %w", err)
		}
	}
	for _, s := range study.Statements {
		if err := a.assess(ctx, s); err != nil {
			return nil, err
		}
	}
	if study.Indexes, err = spareIndexes(ctx, conn, study.Statements); err != nil {
		return nil, fmt.Errorf("list the indexes: %w", err)
	}
	study.sum(a)
	return study, nil
}

func share[N int | int64 | report.Millis](part, whole N) float64 {
	if whole == 0 {
		return 0
	}
	return float64(part) / float64(whole)
}

func (study *Study) sum(a *assessor) {
	slices.SortStableFunc(study.Statements, func(a, b *Statement) int { return cmp.Compare(b.Source, a.Source) })
	var all, moved Statement
	var offloaded []*Statement
	for _, s := range study.Statements {
		if all.add(s); s.Route == onAccelerator {
			moved.add(s)
			offloaded = append(offloaded, s)
		}
	}
	study.StatementShare, study.CallShare = share(len(offloaded), len(study.Statements)), share(moved.Calls, all.Calls)
	study.TimeShare, study.Tables = share(moved.Source, all.Source), a.rankTables(offloaded, all.Source)
	study.Speedup, study.OverallSpeedup = cmp.Or(share(moved.Source, moved.Estimate), 1), cmp.Or(share(all.Source, all.Estimate), 1)

	study.Blockers = []Blocker{}
	places := map[Blocker]int{}
	for _, s := range study.Statements {
		if s.Route == onAccelerator {
			continue
		}
		cause := Blocker{Reason: s.Reason, Detail: s.Detail, Fix: s.fix}
		if _, seen := places[cause]; !seen {
			places[cause], study.Blockers = len(study.Blockers), append(study.Blockers, cause)
		}
		b := &study.Blockers[places[cause]]
		b.Statements++
		b.TimeShare += share(s.Source, all.Source)
	}
	slices.SortStableFunc(study.Blockers, func(a, b Blocker) int { return cmp.Compare(b.TimeShare, a.TimeShare) })
}

func (s *Statement) add(other *Statement) {
	s.Calls, s.Source, s.Estimate = s.Calls+other.Calls, s.Source+other.Source, s.Estimate+other.Estimate
}
