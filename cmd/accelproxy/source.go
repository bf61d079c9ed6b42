package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"accelproxy/accelerator/cluster"
	"accelproxy/cmd/accelproxy/internal/admin"
	"accelproxy/cmd/accelproxy/internal/databases"
	"accelproxy/incremental"
	"accelproxy/internal/report"
)

type captureCommand struct{ replicationFlags }

func (c captureCommand) Run(ctx context.Context, logging logFlags) error {
	declineSignals(logging.logger())
	return incremental.Capture(ctx, c.replication(), logging.logger())
}

type databasesFlag struct {
	Databases databases.Patterns `group:"Source" reload:"" placeholder:"NAME,..." help:"The databases to accelerate, in which * stands for any text; by default the one in --source."`
}

// each visits every database, and goes on after an error. name is empty for the one in --source, if no others are named.
func (f databasesFlag) each(ctx context.Context, all incremental.Config, visit func(name string, one incremental.Config) error) (err error) {
	if len(f.Databases) == 0 {
		return visit("", all)
	}
	names, err := f.Databases.Names(ctx, all.Source)
	for _, name := range names {
		one := all
		one.Source = databases.URL(all.Source, name)
		if failure := visit(name, one); failure != nil {
			err = errors.Join(err, fmt.Errorf("database %s: %w", report.Printable(name), failure))
		}
	}
	return err
}

type doctorCommand struct {
	replicationFlags
	clusterFlags
	databasesFlag
}

func (doctorCommand) Help() string {
	return `The report is an SQL script: findings are comments, and fixes are statements for a superuser to read and run.

	accelproxy doctor --source postgres://accelproxy@db/shop --tables 'public.*' > fix.sql`
}

func (c doctorCommand) Run(ctx context.Context) error {
	return c.each(ctx, c.replication(), func(name string, one incremental.Config) error {
		findings, err := incremental.Doctor(ctx, one)
		if err != nil {
			return err
		}
		ofCluster, err := cluster.Doctor(ctx, c.cluster(), one)
		if err != nil {
			return err
		}
		if name != "" { // As a URL, no name can end psql's command.
			fmt.Println(`\connect -reuse-previous=on`, databases.URL("postgresql://", name))
		}
		return admin.Report(os.Stdout, append(findings, ofCluster...))
	})
}

type teardownCommand struct {
	replicationFlags
	clusterFlags
	databasesFlag
}

func (c teardownCommand) Run(ctx context.Context) error {
	err := c.each(ctx, c.replication(), func(name string, one incremental.Config) error {
		done, err := incremental.Teardown(ctx, one)
		if err == nil {
			var ofCluster []string
			ofCluster, err = cluster.Teardown(ctx, c.cluster(), one)
			done = append(done, ofCluster...)
		}
		for _, line := range done {
			if name != "" {
				line += " in " + name
			}
			fmt.Println(report.Printable(line))
		}
		return err
	})
	if err == nil {
		fmt.Println("Nothing of this copy is left on the source. Its data folder can be deleted.")
	}
	return err
}
