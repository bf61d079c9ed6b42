package frontend

import (
	"bytes"

	"github.com/jackc/pgx/v5/pgproto3"

	"accelproxy/internal/wire"
)

// CanWrite implements wire.Writer. A provisional block would commit a write before the client's transaction ends.
func (l *loan) CanWrite() bool {
	l.h.mu.Lock()
	defer l.h.mu.Unlock()
	return l.simple || l.h.tx.status == inBlock && !l.h.tx.provisional || l.h.plainUntilSync()
}

// Describe implements wire.Writer.
func (l *loan) Describe(request wire.Request) ([]pgproto3.FieldDescription, error) {
	return l.describe(request)
}

// Write implements wire.Writer.
func (l *loan) Write(request wire.Request) (rows wire.Batch, tag string, _ error) {
	x, err := l.exec(request)
	if err != nil {
		return rows, "", err
	}
	return x.results[0], string(bytes.TrimSuffix(x.completion[headerSize:], nul)), nil
}
