package console

import (
	"context"
	"net"
	"sync"
	"time"
)

const probeEvery = time.Second

// Reachable is a readiness check that holds while ctx lasts and the source takes connections. It dials at
// most once a second, because it needs no login and each connection costs PostgreSQL a process.
func Reachable(ctx context.Context, network, address string) func() error {
	var (
		mu      sync.Mutex
		probed  time.Time
		verdict error
	)
	return func() error {
		mu.Lock()
		defer mu.Unlock()
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if time.Since(probed) >= probeEvery {
			var conn net.Conn
			if conn, verdict = (&net.Dialer{Timeout: probeEvery}).DialContext(ctx, network, address); verdict == nil {
				_ = conn.Close()
			}
			probed = time.Now()
		}
		return verdict
	}
}
