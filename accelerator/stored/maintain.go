package stored

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	capi "github.com/duckdb/duckdb-go-bindings"

	"accelproxy/accelerator/duck"
	"accelproxy/incremental"
	"accelproxy/internal/background"
	"accelproxy/internal/panics"
	"accelproxy/internal/replica"
)

const (
	lookEvery = 250 * time.Millisecond
	// After an UPDATE, DuckDB cannot checkpoint until every older snapshot has ended. So new rows wait while one has
	// been open for longReader.
	longReader = 10 * time.Second
)

// errLater puts off work that met a grooming or a reload.
var errLater = errors.New("the table is being groomed or reloaded")

// unfit is why an expression is not worth storing. It quotes no row.
type unfit string

func (u unfit) Error() string { return string(u) }

func (k *Keeper) loop(ctx context.Context) {
	for rest := lookEvery; background.Sleep(ctx, rest); {
		rest = lookEvery
		if err := panics.Catch(k.Logger, func() error { return k.maintain(ctx) }); err != nil && !errors.Is(err, errLater) && ctx.Err() == nil {
			k.Logger.Warn("cannot fill a stored expression for now", "cause", err)
			rest = topUpEvery
		}
	}
}

func (k *Keeper) maintain(ctx context.Context) error {
	var wished, longRead bool
	k.locked(func() {
		wished = k.wishes.Len() > 0
		for began := range k.readers {
			longRead = longRead || time.Since(*began) > longReader
		}
	})
	if !wished && len(k.entries) == 0 {
		return nil
	}
	copies := map[uint32]incremental.Copy{}
	for _, c := range k.Copies.Copies() {
		copies[c.Source.OID] = c
	}
	k.review(copies)
	topUp, began := !longRead && time.Now().After(k.topUpAt), time.Now()
	var errs error
	for _, list := range k.entries {
		errs = errors.Join(errs, k.maintainTable(ctx, list, topUp))
	}
	if topUp {
		k.topUpAt = time.Now().Add(max(topUpEvery, timePart*min(time.Since(began), time.Minute)))
	}
	return errs
}

// maintainTable fills a table's expressions in order, since a row's stamp passes each in turn.
func (k *Keeper) maintainTable(ctx context.Context, list []*entry, topUp bool) error {
	var due bool
	k.locked(func() {
		due = slices.ContainsFunc(list, func(e *entry) bool {
			return e.State == replica.SummaryBuilding || e.retired() && e.serial > 0 || topUp && !e.retired() && e.LastUsed.After(e.filled)
		})
	})
	if !due {
		return nil
	}
	conn, err := k.DB.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	previous := 0
	for _, e := range list {
		if !e.retired() {
			err = k.complete(ctx, conn, e, previous)
		}
		if why, ok := errors.AsType[unfit](err); ok {
			k.offering.Lock()
			k.locked(func() { e.retire(string(why)) })
			k.offering.Unlock()
			err = nil
		}
		if err == nil && e.retired() && e.serial > 0 {
			err = k.alter(ctx, conn, e, 0, "DROP COLUMN "+e.column())
		}
		if err != nil {
			return err
		}
		previous = max(previous, e.serial)
	}
	return nil
}

func (e *entry) column() string { return replica.StoredColumn{Serial: e.serial}.Name() }

// complete gives an entry its column, and a value in each row that has those of the previous serial.
func (k *Keeper) complete(ctx context.Context, conn *duck.Conn, e *entry, previous int) error {
	if e.serial == 0 {
		described, err := conn.Strings(ctx, fmt.Sprintf("SELECT column_type FROM (DESCRIBE SELECT TRY(%s) FROM %s)", e.SQL, e.copy))
		if failure, ok := errors.AsType[*duck.Error](err); ok && failure.Type == capi.ErrorTypeBinder {
			return unfit("DuckDB cannot compute it apart from a query")
		} else if err != nil {
			return err
		}
		// The odd number before a serial marks the rows on which its expression failed.
		k.serial += 2
		added := fmt.Sprintf("ADD COLUMN %s %s", replica.StoredColumn{Serial: k.serial}.Name(), described[0][0])
		if err := k.alter(ctx, conn, e, k.serial, "ADD COLUMN IF NOT EXISTS "+replica.StampColumn+" INTEGER", added); err != nil {
			return err
		}
	}
	began := time.Now()
	err := (&fill{Keeper: k, entry: e, conn: conn, previous: previous}).run(ctx)
	if err == nil {
		k.locked(func() { e.State, e.filled = replica.SummaryReady, began })
	}
	return err
}

// alter changes the columns while no apply is under way, and gives the entry its new serial.
func (k *Keeper) alter(ctx context.Context, conn *duck.Conn, e *entry, serial int, actions ...string) error {
	return k.between(func() error {
		return k.Copies.WithLock(ctx, e.Table, func(c incremental.Copy) error {
			if c.Table.Name != e.copy {
				return errLater
			}
			for _, action := range actions {
				if _, err := conn.Exec(context.WithoutCancel(ctx), "ALTER TABLE "+e.copy+" "+action); err != nil {
					return err
				}
			}
			k.locked(func() { e.serial = serial })
			return nil
		})
	})
}

func (k *Keeper) between(work func() error) error {
	if ran, err := k.Between(work); ran {
		return err
	}
	return errLater
}
