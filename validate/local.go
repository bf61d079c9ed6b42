package validate

import (
	"context"
	"errors"
	"io"

	"github.com/jackc/pgx/v5"

	"accelproxy/control/history"
	"accelproxy/frontend"
	"accelproxy/internal/direct"
	"accelproxy/internal/wire"
	"accelproxy/offload"
)

// pinner keeps one connection's trial.
type pinner struct {
	router *offload.Router
	client frontend.Client
	trial  *offload.Trial
}

func (h *pinner) take(ctx context.Context, backend wire.Backend, sql string, params []wire.Param) (p pin, err error) {
	h.Close()
	if h.trial, err = h.router.Pin(ctx, h.client, backend, sql, params); err != nil {
		return p, err
	}
	pinned := h.trial.Pinned()
	p = pin{pinned.Exported, map[uint32]string{}, map[uint32][]int16{}}
	for _, table := range h.trial.Tables {
		p.Versions[table.OID] = table.Fingerprint
		for number, c := range pinned.Tables[table.OID].Columns {
			if !c.Unfit {
				p.Columns[table.OID] = append(p.Columns[table.OID], number)
			}
		}
	}
	return p, nil
}

func (h *pinner) Close() {
	if h.trial != nil {
		h.trial.Close()
		h.trial = nil
	}
}

// local reaches the source by a connection of the proxy's own, and the copy in this process.
type local struct {
	pinner
	conn *pgx.Conn
}

func openLocal(ctx context.Context, url string, router *offload.Router) (_ session, closeAll func(), _ error) {
	conn, err := direct.Connect(ctx, url, history.ValidateApplication)
	if err != nil {
		return session{}, nil, err
	}
	client := frontend.Client{User: conn.Config().User, Database: conn.Config().Database, Application: history.ValidateApplication, PID: conn.PgConn().PID()}
	l := &local{pinner{router: router, client: client}, conn}
	return session{conn: conn, engines: l}.with("SET LOCAL accel.importance = 'discretionary'"),
		func() { l.Close(); _ = conn.Close(context.Background()) }, nil
}

func (l *local) pin(ctx context.Context, query wire.Request) (pin, error) {
	backend := direct.Backend(ctx, l.conn)
	if _, err := backend.Exec(wire.Request{SQL: explain + query.SQL, Params: query.Params}); err != nil {
		return pin{}, err
	}
	return l.take(ctx, backend, query.SQL, query.Params)
}

func (l *local) release(context.Context) error {
	l.Close()
	return nil
}

func (l *local) readCopy(ctx context.Context, query wire.Request, call wire.Call, add func([][]byte)) error {
	backend := direct.Backend(ctx, l.conn)
	rows, err := l.trial.Run(ctx, backend, query.SQL, call)
	if err != nil {
		return err
	}
	defer rows.Close()
	for {
		batch, err := rows.Next(ctx, backend)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for row := range batch.All() {
			add(row)
		}
	}
}

func (l *local) readSource(ctx context.Context, query wire.Request, add func([][]byte)) error {
	return read(direct.Send(ctx, l.conn, query), add)
}
