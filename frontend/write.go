package frontend

import (
	"bytes"

	"github.com/jackc/pgx/v5/pgproto3"

	"accelproxy/internal/wire"
)

// CanWrite implements wire.Writer. A provisional block would commit a write before the client's transaction ends.
func (b *clientBackend) CanWrite() bool {
	b.it.mu.Lock()
	defer b.it.mu.Unlock()
	return !b.repeatable && (b.simple || b.it.tx.status == inBlock && !b.it.tx.provisional || b.it.plainUntilSync())
}

// Describe implements wire.Writer.
func (b *clientBackend) Describe(request wire.Request) ([]pgproto3.FieldDescription, error) {
	return b.describe(request)
}

// Write implements wire.Writer.
func (b *clientBackend) Write(request wire.Request) (rows wire.Batch, tag string, _ error) {
	x, err := b.exec(request)
	if err != nil {
		return rows, "", err
	}
	return x.results[0], string(bytes.TrimSuffix(x.completion[headerSize:], nul)), nil
}
