package frontend

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"accelproxy/internal/background"
	"accelproxy/internal/wire"
)

const (
	raceSavepoint = "SAVEPOINT accelproxy_race"
	// cancelEvery repeats a cancel, because a backend forgets one that comes before it has read the query.
	cancelEvery = 20 * time.Millisecond
)

// Race implements wire.Racer. The savepoint keeps the transaction's locks, portals and now() through a cancel.
func (b *clientBackend) Race(ctx context.Context, request wire.Request, mostBytes int) (wire.Batch, error) {
	it, setUp := b.it, &exchange{}
	if err := b.roundTrip(setUp, func() {
		b.enterBlock(setUp)
		it.command(setUp, raceSavepoint)
	}); err != nil {
		return wire.Batch{}, err
	}
	it.mu.Lock()
	defer it.mu.Unlock()
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	x := &exchange{quiet: true, mostBytes: mostBytes, overflow: abandon}
	err := ctx.Err()
	if err == nil {
		b.execute(x, request)
		err = it.awaitOrCancel(ctx, x)
	}
	if b.err = it.endRace(err, ctx.Err() != nil); b.err != nil {
		return wire.Batch{}, b.err
	}
	// The notices of planning have been raised once already, and cannot be told from the others.
	if err != nil || ctx.Err() != nil || x.notices != nil {
		return wire.Batch{}, wire.ErrAbandoned
	}
	return x.results[0], nil
}

// awaitOrCancel is await, which has the source cancel the statement once ctx ends. No signal is still on its way when it returns.
func (it *interception) awaitOrCancel(ctx context.Context, x *exchange) error {
	waiting, answered := context.WithCancel(context.WithoutCancel(ctx))
	var canceller sync.WaitGroup
	canceller.Go(func() {
		select {
		case <-waiting.Done():
		case <-ctx.Done():
			for again := true; again; again = background.Sleep(waiting, cancelEvery) {
				it.server.cancelBackend([]byte(it.cancelKey), it.route)
			}
		}
	})
	err := it.await(x)
	answered()
	it.unlocked(canceller.Wait)
	return err
}

// endRace undoes the query, unless somebody else has ended it: a timeout, an administrator or the client.
func (it *interception) endRace(outcome error, abandoned bool) error {
	const operatorIntervention = "57"
	x := &exchange{}
	if failure, ok := errors.AsType[*pgconn.PgError](outcome); ok {
		if it.cancelled || !abandoned && strings.HasPrefix(failure.Code, operatorIntervention) {
			return failure
		}
		it.sync(x)
		it.command(x, "ROLLBACK TO "+raceSavepoint)
	}
	it.command(x, "RELEASE "+raceSavepoint)
	it.sync(x)
	return it.await(x)
}
