package main

import (
	"cmp"
	"context"
	"errors"
	"os"

	"accelproxy/advise"
	"accelproxy/incremental"
	"accelproxy/internal/report"
)

type adviseCommand struct {
	Source string `placeholder:"URL" help:"The PostgreSQL database."`
	reportFlags
	Measure bool `help:"Run the files' queries once, read-only, instead of guessing their time."`
	History bool `help:"Study the queries that the proxy at --url has seen."`
	urlFlag
	ReplicationName string `placeholder:"NAME" help:"As for serve: tells which tables are already copied."`
}

func (adviseCommand) Help() string {
	return `It reads pg_stat_statements, unless a folder or --history is given.

	accelproxy advise --source postgres://dba@db/shop
	accelproxy advise --source postgres://dba@db/shop --measure --format html reports/ > advice.html
	accelproxy advise --history --url postgres://dba@localhost:6432/shop`
}

func (c adviseCommand) Run(ctx context.Context) error {
	config := advise.Config{URL: c.Source, Publication: cmp.Or(c.ReplicationName, incremental.DefaultName), History: c.History, Measure: c.Measure}
	switch {
	case c.History && c.Dir != "":
		return errors.New("give either --history or a folder")
	case c.Measure && c.Dir == "":
		return errors.New("--measure needs a folder of .sql files; recorded statements have their times already")
	case c.History:
		config.URL = c.URL
	case c.Source == "":
		return errors.New("give the database as --source, or --history with the proxy's --url")
	}
	var err error
	if config.Files, err = c.statements(); err != nil {
		return err
	}
	study, err := advise.Run(ctx, config)
	if err != nil {
		return err
	}
	return report.Write(os.Stdout, c.Format, study)
}
