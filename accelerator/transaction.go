package accelerator

import (
	"context"

	"accelproxy/accelerator/duck"
	"accelproxy/internal/replica"
)

// Transactions is a replica.Keeper that can serve a request's Transaction, on a connection of its own.
type Transactions interface {
	PinTransaction(ctx context.Context, request replica.PinRequest) (conn *duck.Conn, pinned replica.Pinned, release func(), err error)
}

// open gives a snapshot its connection and its tables.
func (e *Engine) open(ctx context.Context, request replica.PinRequest) (_ *snapshot, err error) {
	s := &snapshot{engine: e}
	cluster, clustered := e.keeper.(Cluster)
	if clustered = clustered && cluster.Serves(request); request.Transaction != nil && !clustered {
		keeper, ok := e.keeper.(Transactions)
		if !ok {
			return nil, &replica.Refusal{Cause: replica.Behind, Detail: "this accelerator keeps no transaction's snapshot"}
		}
		s.conn, s.pinned, s.release, err = keeper.PinTransaction(ctx, request)
		return s, err
	}
	if s.conn, err = e.connect(); err != nil {
		return nil, err
	}
	var release func()
	if clustered {
		s.pinned, s.fetch, release, err = cluster.PinCluster(ctx, request, s.begin)
	} else {
		s.pinned, release, err = e.keeper.Pin(ctx, request, s.begin)
	}
	if err != nil {
		s.end()
		return nil, err
	}
	s.release = func() { s.end(); release() }
	return s, nil
}
