package stored

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"accelproxy/accelerator/duck"
	"accelproxy/accelerator/functions"
	"accelproxy/internal/background"
	"accelproxy/internal/replica"
	"accelproxy/internal/wire"
	"accelproxy/priority"
)

// fill is one pass over the rows that lack an expression's value. Each stretch of rows takes a transaction, which
// neither waits for an apply nor conflicts with one.
type fill struct {
	*Keeper
	*entry
	conn *duck.Conn
	// previous is the serial of the table's expression before this one, or 0.
	previous int
}

// askedStretch keeps the transactions short where PostgreSQL computes the values.
const askedStretch = duck.RowGroup / 4

func (f *fill) pending() string {
	return fmt.Sprintf("coalesce(%s, 0) BETWEEN %d AND %d", replica.StampColumn, f.previous, f.entry.serial-2)
}

func (f *fill) run(ctx context.Context) error {
	stretch := duck.RowGroup
	if f.Asks != nil {
		stretch = askedStretch
	}
	groups, err := f.conn.Strings(ctx, fmt.Sprintf("SELECT (g * %d)::VARCHAR FROM (SELECT DISTINCT rowid // %[1]d AS g FROM %s WHERE %s) ORDER BY g",
		stretch, f.copy, f.pending()))
	if err != nil {
		return err
	}
	source := &source{url: f.Source, Expression: f.Expression}
	defer source.close()
	for _, first := range groups {
		began := time.Now()
		err := f.between(func() error {
			return f.group(ctx, source, fmt.Sprintf("rowid >= %s AND rowid < %[1]s + %d", first[0], stretch))
		})
		f.locked(func() { f.Upkeep += time.Since(began) })
		// The source works for half of the time at most.
		if busy := source.end(ctx); err != nil || !background.Sleep(ctx, busy) {
			return cmp.Or(err, ctx.Err())
		}
	}
	return nil
}

// group fills some rows, unless their values prove unfit.
func (f *fill) group(ctx context.Context, source *source, rows string) error {
	defer functions.ServeFill(func(call int, arguments wire.Batch) (wire.Batch, error) { return source.ask(ctx, call, arguments) })()
	var computed, failed int64
	err := f.Queue.RunBeside(priority.Normal, func() (err error) {
		computed, failed, err = f.update(ctx, rows)
		return err
	})
	switch {
	case source.broken != nil:
		// TRY has taken this for the failure of some rows.
		err = source.broken
	case duck.IsData(err), err == nil && f.Failed+failed > max(fewFailures, (f.Computed+computed)/failPart):
		err = errFails
	}
	if err != nil {
		_, _ = f.conn.Exec(context.WithoutCancel(ctx), "ROLLBACK")
		return err
	}
	// Others can wait for a commit's locks, so it does not run at a lower priority.
	if _, err = f.conn.Exec(context.WithoutCancel(ctx), "COMMIT"); err == nil {
		f.locked(func() { f.Computed, f.Failed = f.Computed+computed, f.Failed+failed })
	}
	return err
}

const (
	errFails = unfit("it raises an error for too many rows")
	errSlow  = unfit("PostgreSQL takes too long over it")
	errWide  = unfit("its values are too long for the budget of stored expressions")
)

// update leaves its transaction open.
func (f *fill) update(ctx context.Context, rows string) (computed, failed int64, err error) {
	if _, err := f.conn.Exec(ctx, "BEGIN"); err != nil {
		return 0, 0, err
	}
	if !f.fallible {
		computed, err = f.set(ctx, rows, f.SQL, "0")
	}
	if duck.IsData(err) {
		_, err = f.conn.Exec(ctx, "ROLLBACK; BEGIN")
		f.fallible = true
	}
	if f.fallible && err == nil {
		computed, failed, err = f.setGuarded(ctx, rows)
	}
	if err != nil {
		return 0, 0, err
	}
	excess, err := f.conn.Count(ctx, fmt.Sprintf("SELECT CAST(coalesce(sum(strlen(%s::VARCHAR)), 0) - %d * greatest(count(*), %d) AS BIGINT) FROM %s WHERE %s",
		f.column(), mostBytes, askedStretch, f.copy, rows))
	if err == nil && excess > 0 {
		err = errWide
	}
	return computed, failed, err
}

// set stores a value, and stamps the rows. fails is 1 for a row that has none.
func (f *fill) set(ctx context.Context, rows, value, fails string) (int64, error) {
	return f.conn.Exec(ctx, fmt.Sprintf("UPDATE %s SET %s = %s, %s = %d - %s WHERE %s AND %s",
		f.copy, f.column(), value, replica.StampColumn, f.entry.serial, fails, rows, f.pending()))
}

// setGuarded marks the rows on which the expression fails, and computes it twice for that.
func (f *fill) setGuarded(ctx context.Context, rows string) (computed, failed int64, err error) {
	failures := fmt.Sprintf("SELECT count(*) FROM %s WHERE %s AND %s = %d", f.copy, rows, replica.StampColumn, f.entry.serial-1)
	before, err := f.conn.Count(ctx, failures)
	if err != nil {
		return 0, 0, err
	}
	// Around a struct, NULL stands for an error alone.
	guarded := "TRY({'v': " + f.SQL + "})"
	if computed, err = f.set(ctx, rows, "("+guarded+").v", "CAST("+guarded+" IS NULL AS INTEGER)"); err != nil {
		return 0, 0, err
	}
	failed, err = f.conn.Count(ctx, failures)
	return computed, failed - before, err
}
