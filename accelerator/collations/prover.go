// Package collations finds out which of the source's collations this node has too: the same provider in the same
// version, with the same result in a self-test.
package collations

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"accelproxy/accelerator"
	"accelproxy/accelerator/duck"
	"accelproxy/internal/background"
	"accelproxy/internal/direct"
	"accelproxy/internal/replica"
)

const (
	// pause is the least time between two connections to the source.
	pause = time.Second
	// defaultCollation is the OID of the database's.
	defaultCollation = 100
)

// Keeper gives snapshots, for one query or for a transaction.
type Keeper interface {
	replica.Keeper
	accelerator.Transactions
}

// Prover is a Keeper whose snapshots tell of the collations proved so far. It proves the default at once, and others
// when a query first uses them.
type Prover struct {
	Keeper

	source string
	logger *slog.Logger
	wake   chan struct{}
	stop   func()

	mutex sync.Mutex
	// server is the value of replica.ServerSQL that the rest holds for.
	server string
	// tested has the collations that are wanted, and whether their test is over.
	tested map[uint32]bool
	// proofs is replaced, never changed.
	proofs map[uint32]replica.Proof
}

// Start adds proofs to a Keeper's snapshots until Close.
func Start(keeper Keeper, source string, logger *slog.Logger) *Prover {
	p := &Prover{Keeper: keeper, source: source, logger: logger, wake: make(chan struct{}, 1)}
	p.forget("")
	p.wake <- struct{}{}
	p.stop = background.Start(context.Background(), p.run)
	return p
}

// Close waits for a test in progress to be given up.
func (p *Prover) Close() { p.stop() }

// Pin implements replica.Keeper.
func (p *Prover) Pin(ctx context.Context, request replica.PinRequest, begin func() error) (replica.Pinned, func(), error) {
	pinned, release, err := p.Keeper.Pin(ctx, request, begin)
	pinned.Collations = p.proved(request)
	return pinned, release, err
}

// PinTransaction implements accelerator.Transactions.
func (p *Prover) PinTransaction(ctx context.Context, request replica.PinRequest) (*duck.Conn, replica.Pinned, func(), error) {
	conn, pinned, release, err := p.Keeper.PinTransaction(ctx, request)
	pinned.Collations = p.proved(request)
	return conn, pinned, release, err
}

func (p *Prover) proved(request replica.PinRequest) map[uint32]replica.Proof {
	if request.Server == "" {
		return nil
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	untested := request.Server != p.server || !p.tested[defaultCollation]
	for _, oid := range request.Collations {
		if !p.tested[oid] {
			p.tested[oid], untested = false, true
		}
	}
	if untested {
		select {
		case p.wake <- struct{}{}:
		default:
		}
	}
	if request.Server != p.server {
		return nil
	}
	return p.proofs
}

func (p *Prover) forget(server string) {
	p.server, p.tested, p.proofs = server, map[uint32]bool{defaultCollation: false}, map[uint32]replica.Proof{}
}

func (p *Prover) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.wake:
		}
		if err := p.proveWanted(ctx); err != nil {
			p.logger.Debug("cannot test the source's collations", "error", err)
		}
		background.Sleep(ctx, pause)
	}
}

func (p *Prover) proveWanted(ctx context.Context) error {
	conn, err := direct.Connect(ctx, p.source, "accelproxy collations")
	if err != nil {
		return err
	}
	defer conn.Close(context.WithoutCancel(ctx))
	var server string
	if err := conn.QueryRow(ctx, "SELECT "+replica.ServerSQL).Scan(&server); err != nil {
		return err
	}
	for _, oid := range p.wanted(server) {
		name, proof, err := prove(ctx, conn, oid)
		if conn.IsClosed() || isTransient(err) {
			return err
		}
		if err != nil {
			p.logger.Info("text is left to PostgreSQL under a collation that this machine lacks", "collation", name, "cause", err)
		}
		p.mutex.Lock()
		if p.tested[oid] = true; err == nil {
			p.proofs = maps.Clone(p.proofs)
			p.proofs[oid] = proof
		}
		p.mutex.Unlock()
	}
	return nil
}

// isTransient reports a cancel, a timeout or a shutdown.
func isTransient(err error) bool {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	return ok && pgErr.Code[:2] == "57"
}

func (p *Prover) wanted(server string) []uint32 {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if server != p.server {
		p.forget(server)
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.tested)), func(oid uint32) bool { return p.tested[oid] })
}
