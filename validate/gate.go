package validate

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"accelproxy/control"
	"accelproxy/eligibility"
	"accelproxy/frontend"
	"accelproxy/internal/sqltext"
	"accelproxy/internal/wire"
)

// The statements that the gate answers. The first three are followed by a query.
const (
	pinSQL     = "VALIDATE PIN "
	copySQL    = "VALIDATE COPY "
	sourceSQL  = "VALIDATE SOURCE "
	releaseSQL = "VALIDATE RELEASE"
	partSQL    = "VALIDATE PART "
	recordSQL  = "VALIDATE RECORD"
)

const (
	// explain has the backend check a query and its privileges. The option keeps an ANALYZE from following.
	explain = "EXPLAIN (COSTS) "
	oneText = "SELECT NULL::pg_catalog.text"
	// codeRefused carries an eligibility.Refusal, with its reason as the message.
	codeRefused = "560D5"
)

// Gate returns the router that lets an admin's connection run trials, and record their result.
func (s *Service) Gate(control *control.Router) frontend.Router { return gate{s, control} }

type gate struct {
	service *Service
	control *control.Router
}

func (g gate) Open(client frontend.Client) frontend.Session {
	return &gateSession{pinner: pinner{router: g.service.Offload, client: client}, gate: g}
}

type gateSession struct {
	pinner
	gate
	upload []byte
	// admitted lasts, so that a file can SET ROLE to the one that runs its reports.
	admitted bool
}

func (g *gateSession) Inspect(sql []byte) frontend.Statement {
	word, rest := sqltext.FirstKeyword(sql)
	if !sqltext.Is(word, "validate") {
		return nil
	}
	word, rest = sqltext.FirstKeyword(rest)
	query := strings.TrimSpace(string(rest))
	switch {
	case sqltext.Is(word, "pin"):
		return &step{g, explain + query, func(ctx context.Context, backend wire.Backend, call wire.Call) (frontend.Rows, error) {
			pinned, err := g.take(ctx, backend, query, call.Params)
			if err != nil {
				return nil, err
			}
			text, err := json.Marshal(pinned)
			return oneValue(text), err
		}}
	case sqltext.Is(word, "copy"):
		return &step{g, query, func(ctx context.Context, backend wire.Backend, call wire.Call) (frontend.Rows, error) {
			if g.trial == nil {
				return nil, wire.Errorf("55000", "nothing is pinned")
			}
			return g.trial.Run(ctx, backend, query, call)
		}}
	case sqltext.Is(word, "source"):
		return &step{g, query, nil}
	case sqltext.Is(word, "release"):
		return &step{g, oneText, func(context.Context, wire.Backend, wire.Call) (frontend.Rows, error) {
			g.Close()
			return oneValue(nil), nil
		}}
	case sqltext.Is(word, "part"):
		return &step{g, oneText, func(context.Context, wire.Backend, wire.Call) (frontend.Rows, error) {
			return oneValue(nil), g.receive(query)
		}}
	case sqltext.Is(word, "record"):
		return &step{g, oneText, func(ctx context.Context, _ wire.Backend, _ wire.Call) (frontend.Rows, error) {
			text, err := g.record(ctx)
			return oneValue(text), err
		}}
	}
	return nil
}

// step is a VALIDATE statement. Without run, the source answers it.
type step struct {
	session *gateSession
	standIn string
	run     func(context.Context, wire.Backend, wire.Call) (frontend.Rows, error)
}

func (s *step) SourceSQL() string   { return s.standIn }
func (s *step) Intercept() bool     { return s.run != nil }
func (*step) Relayed(time.Duration) {}

func (*step) Declined(why string) error {
	return wire.Errorf("0A000", "VALIDATE cannot run here: %s", why)
}

func (s *step) Run(ctx context.Context, backend wire.Backend, call wire.Call) (frontend.Result, error) {
	if g := s.session; !g.admitted {
		// An exported snapshot takes a connection on the source, and holds back its vacuum.
		if _, err := g.control.Authorize(backend, "validation"); err != nil {
			return frontend.Result{}, err
		}
		g.admitted = true
	}
	rows, err := s.run(ctx, backend, call)
	if refusal, ok := errors.AsType[*eligibility.Refusal](err); ok {
		refused := wire.Errorf(codeRefused, "%s", refusal.Reason)
		refused.Detail, err = refusal.Detail, refused
	}
	if err != nil {
		return frontend.Result{}, err
	}
	return frontend.Answer(rows), nil
}

func oneValue(text []byte) frontend.Rows {
	var batch wire.Batch
	batch.Append(text)
	return frontend.RowsOf(batch, "")
}
