package incremental

import "context"

// DropSlot is for a database that is no longer copied. Its publication costs the source nothing without a slot.
func DropSlot(ctx context.Context, config Config) error {
	_, db, err := config.connect()
	if err != nil {
		return err
	}
	defer db.Close()
	return db.DropSlot(ctx)
}
