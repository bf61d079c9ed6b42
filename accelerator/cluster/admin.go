package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/jackc/pgx/v5/pgtype"

	"accelproxy/accelerator/cluster/lake"
	"accelproxy/incremental"
	"accelproxy/incremental/table"
	"accelproxy/internal/replica"
)

// Doctor writes a small table, has Trino read it, and removes it. It stops at the first check that fails.
func Doctor(ctx context.Context, config Config, replication incremental.Config) (findings []incremental.Finding, err error) {
	if !config.Given() {
		return nil, nil
	}
	dir, err := os.MkdirTemp("", "accelproxy-doctor-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	store, disconnect, err := config.openStore(replication, dir, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	defer disconnect()
	defer func() { _ = store.Remove(context.WithoutCancel(ctx), store.Namespace()) }() // Teardown finds what is left.
	defer store.Close()
	for _, c := range checks {
		detail, failure := c.run(ctx, store)
		if failure != nil {
			return append(findings, incremental.Finding{Check: c.name, Detail: failure.Error(), Fix: c.fix}), nil
		}
		findings = append(findings, incremental.Finding{Check: c.name, OK: true, Detail: detail})
	}
	return findings, nil
}

var sample = table.Table{Name: "doctor", Columns: []table.Column{{Number: 1, Type: pgtype.Int4OID}}, Key: []int{0}, Distribution: 1}

var checks = []struct {
	name, fix string
	run       func(context.Context, *lake.Store) (detail string, _ error)
}{
	{"Trino", "Start Trino and a worker, and check --trino, --trino-password and --trino-ca.", func(ctx context.Context, s *lake.Store) (string, error) {
		workers, err := s.Trino.Workers(ctx)
		return fmt.Sprintf("%s answers; workers: %d", s.Trino.Address, workers), err
	}},
	{"Iceberg catalog", "Check --iceberg-catalog. Its role must be able to create or to write iceberg_tables and iceberg_namespace_properties.",
		func(ctx context.Context, s *lake.Store) (string, error) { return "it can be written", s.Prepare(ctx) }},
	{"warehouse", "Check --warehouse. The folder or the bucket must exist, and take this account's files.", func(ctx context.Context, s *lake.Store) (string, error) {
		return "it can be written", table.Transact(ctx, s, func(tx table.Tx) error {
			return errors.Join(tx.Create(sample), tx.Insert(sample, table.Text, make([]replica.Column, 1), table.Each([]table.Row{{[]byte("1")}})))
		})
	}},
	{"round trip", "Give Trino an Iceberg catalog by the name in --trino, over the same JDBC catalog and warehouse: see docs/cluster.md.",
		func(ctx context.Context, s *lake.Store) (string, error) {
			view := s.View(sample.Name)
			defer view.Close()
			if err := view.Publish(ctx); err != nil {
				return "", err
			}
			found, err := s.Trino.Value(ctx, "SELECT count(*) FROM "+view.Relation(sample.Name)+" WHERE c1 = 1")
			if err == nil && found != "1" {
				err = fmt.Errorf("a row was written, and Trino finds %s", found)
			}
			return "Trino reads what accelproxy writes", err
		}},
	{"resource groups", "Let Trino's user read system.runtime.queries.", func(ctx context.Context, s *lake.Store) (string, error) {
		group, err := s.Trino.Value(ctx, "SELECT array_join(resource_group_id, '.') FROM system.runtime.queries WHERE source = 'accelproxy' "+
			"AND state = 'FINISHED' AND query LIKE '%"+s.Namespace()+"%' LIMIT 1")
		if group == "global" {
			return "there are none, so Trino ignores priorities; see deploy/trino-resource-groups.json", err
		}
		return "a CRITICAL query runs in " + group, err
	}},
}

// Teardown removes from the cluster all that the copies of a source put there, and lists what it removed.
func Teardown(ctx context.Context, config Config, replication incremental.Config) (done []string, err error) {
	if !config.Given() {
		return nil, nil
	}
	parts, disconnect, err := config.connect()
	if err != nil {
		return nil, err
	}
	defer disconnect()
	owner, err := incremental.Identify(ctx, replication)
	if err != nil {
		return nil, err
	}
	namespaces, err := parts.Catalog.Namespaces(ctx, owner)
	for _, namespace := range namespaces {
		if err := parts.Remove(ctx, namespace); err != nil {
			return done, err
		}
		done = append(done, "removed the Iceberg namespace "+namespace+" and its files")
	}
	return done, err
}
