package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"accelproxy/internal/report"
	"accelproxy/internal/sqltext/sqlfiles"
	"accelproxy/validate"
)

type validationFlags struct {
	ValidateSchedule string        `group:"Validation" default:"0 3 * * *" placeholder:"CRON" help:"When to compare the copy with the source, in local time (${default}); or off."`
	ValidateQueries  string        `group:"Validation" placeholder:"DIR" help:"Also compare the queries in this folder's .sql files."`
	ValidateTables   bool          `group:"Validation" default:"true" negatable:"" help:"Compare every table's contents (the default)."`
	ShadowSource     string        `group:"Validation" placeholder:"URL" help:"Compare live queries of sessions in mode none, as this login, which is a member of their roles."`
	ShadowInterval   time.Duration `group:"Validation" default:"10m" help:"The least time between two samples of one query shape."`
	ShadowMinTime    time.Duration `group:"Validation" default:"20ms" help:"Leave out executions that the source answers sooner."`
}

func (f validationFlags) validation() validate.Options {
	return validate.Options{Schedule: f.ValidateSchedule, Queries: f.ValidateQueries, Tables: f.ValidateTables,
		ShadowSource: f.ShadowSource, ShadowInterval: f.ShadowInterval, ShadowMinTime: f.ShadowMinTime}
}

type reportFlags struct {
	Dir    string `arg:"" optional:"" help:"A folder of .sql files, or one file."`
	Format string `default:"text" enum:"text,json,html" help:"text, json or html."`
}

func (f reportFlags) statements() ([]sqlfiles.Statement, error) {
	if f.Dir == "" {
		return nil, nil
	}
	return sqlfiles.Read(f.Dir)
}

type validateCommand struct {
	urlFlag
	reportFlags
	QueriesOnly bool `help:"Leave out the tables' contents."`
}

func (validateCommand) Help() string {
	return `Both sides are read at one commit, in read-only transactions. The exit status is not zero if they differ.

	accelproxy validate --url postgres://dba@localhost:6432/shop
	accelproxy validate --url postgres://dba@localhost:6432/shop --format html reports/ > validation.html`
}

func (c validateCommand) Run(ctx context.Context) error {
	if c.QueriesOnly && c.Dir == "" {
		return errors.New("--queries-only needs a folder of .sql files")
	}
	statements, err := c.statements()
	if err != nil {
		return err
	}
	result, err := validate.Remote(ctx, c.URL, statements, !c.QueriesOnly)
	if err == nil {
		err = report.Write(os.Stdout, c.Format, result)
	}
	if err == nil && result.Totals.NotAccelerated == len(result.Items) {
		fmt.Fprintln(os.Stderr, "accelproxy: warning: nothing was compared; the report gives each item's reason")
	}
	if err == nil && result.Totals.Differing > 0 {
		err = fmt.Errorf("the accelerator differs from the source in %d of %d items", result.Totals.Differing, len(result.Items))
	}
	return err
}
