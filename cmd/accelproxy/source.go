package main

import (
	"context"
	"fmt"
	"os"

	"accelproxy/cmd/accelproxy/internal/admin"
	"accelproxy/incremental"
	"accelproxy/internal/report"
)

type captureCommand struct{ replicationFlags }

func (c captureCommand) Run(ctx context.Context, logging logFlags) error {
	return incremental.Capture(ctx, c.replication(), logging.logger())
}

type doctorCommand struct{ replicationFlags }

func (doctorCommand) Help() string {
	return `The report is an SQL script: findings are comments, and fixes are statements for a superuser to read and run.

	accelproxy doctor --source postgres://accelproxy@db/shop --tables 'public.*' > fix.sql`
}

func (c doctorCommand) Run(ctx context.Context) error {
	findings, err := incremental.Doctor(ctx, c.replication())
	if err != nil {
		return err
	}
	return admin.Report(os.Stdout, findings)
}

type teardownCommand struct{ replicationFlags }

func (c teardownCommand) Run(ctx context.Context) error {
	done, err := incremental.Teardown(ctx, c.replication())
	for _, line := range done {
		fmt.Println(report.Printable(line))
	}
	if err == nil {
		fmt.Println("Nothing of this copy is left on the source. Its data folder can be deleted.")
	}
	return err
}
