package main

import (
	"context"
	"os"

	"github.com/alecthomas/kong"

	"accelproxy/cmd/accelproxy/internal/admin"
	"accelproxy/internal/replica"
)

type urlFlag struct {
	URL string `name:"url" default:"postgres://127.0.0.1:6432" placeholder:"URL" help:"The proxy, with a role and the accelerated database (${default}, and libpq's PG* variables)."`
}

type proxyFlags struct {
	urlFlag
	JSON bool `name:"json" help:"Print JSON."`
}

func (f proxyFlags) client() admin.Client {
	return admin.Client{URL: f.URL, JSON: f.JSON, Out: os.Stdout}
}

// AfterApply hands the client to the subcommands.
func (f proxyFlags) AfterApply(parsed *kong.Context) error {
	parsed.Bind(f.client())
	return nil
}

type statusCommand struct{ proxyFlags }

func (c statusCommand) Run(ctx context.Context) error {
	return c.client().Status(ctx)
}

type reloadCommand struct{ proxyFlags }

func (c reloadCommand) Run(ctx context.Context) error { return c.client().Call(ctx, "reload") }

type tableCommand struct {
	proxyFlags
	List       listCommand       `cmd:"" default:"1" list:"tables" help:"List the tables (the default)."`
	Add        callOnTables      `cmd:"" call:"add_tables" help:"Copy tables and keep them current, such as: table add 'sales.*'."`
	Remove     callOnTables      `cmd:"" call:"remove_tables" help:"Drop tables from the copy."`
	Reload     callOnTables      `cmd:"" call:"reload_tables" help:"Copy tables afresh."`
	Enable     callOnTables      `cmd:"" call:"enable_tables" help:"Let queries use tables again."`
	Disable    callOnTables      `cmd:"" call:"disable_tables" help:"Keep tables current, but send their queries to the source."`
	Distribute distributeCommand `cmd:"" help:"Move tables to the cluster by a key, or back with none."`
}

type distributeCommand struct {
	Pattern string `arg:"" help:"schema.table, in which * stands for any text."`
	Column  string `arg:"" help:"A column of the replica identity, or none."`
}

func (c distributeCommand) Run(ctx context.Context, client admin.Client) error {
	return client.Call(ctx, string(replica.SetDistributionKey), c.Pattern, c.Column)
}

type queryCommand struct {
	proxyFlags
	List   listCommand `cmd:"" default:"1" list:"activity" help:"List the queries on the accelerator now (the default)."`
	Top    listCommand `cmd:"" list:"queries" help:"List the query shapes that took the most time."`
	Cancel callOnQuery `cmd:"" call:"cancel_query" help:"Cancel a query, by its pid."`
	Allow  callOnQuery `cmd:"" call:"allow_query" help:"Accelerate again a query that validation barred, by its shape."`
}

type replicationCommand struct {
	proxyFlags
	Pause  callCommand `cmd:"" call:"pause_replication" help:"Stop applying changes. The source retains WAL meanwhile."`
	Resume callCommand `cmd:"" call:"resume_replication" help:"Catch up again."`
}

type accelerationCommand struct {
	proxyFlags
	Off callCommand `cmd:"" call:"stop_acceleration" help:"Send every new query to the source."`
	On  callCommand `cmd:"" call:"start_acceleration" help:"Accelerate again."`
}

var listings = map[string]admin.Listing{
	"tables":   {From: "accel.tables", Columns: "name, state, rows, pg_size_pretty(bytes) AS size, lag, progress, placement, reason"},
	"activity": {From: "accel.activity", Columns: "pid, role, priority, elapsed, left(query, 80) AS query"},
	"queries": {From: "accel.queries ORDER BY total_time DESC LIMIT 20",
		Columns: "shape, route, reason, calls, total_time, left(query, 60) AS query"},
}

// listCommand prints the listing that its list tag names.
type listCommand struct{}

func (listCommand) Run(ctx context.Context, client admin.Client, parsed *kong.Context) error {
	return client.List(ctx, listings[parsed.Selected().Tag.Get("list")])
}

// callCommand calls the procedure that its call tag names.
type callCommand struct{}

func (callCommand) Run(ctx context.Context, client admin.Client, parsed *kong.Context) error {
	return client.Call(ctx, parsed.Selected().Tag.Get("call"))
}

type callOnTables struct {
	Patterns []string `arg:"" name:"pattern" sep:"none" help:"schema.table, in which * stands for any text."`
}

func (c callOnTables) Run(ctx context.Context, client admin.Client, parsed *kong.Context) error {
	return client.Call(ctx, parsed.Selected().Tag.Get("call"), c.Patterns...)
}

type callOnQuery struct {
	ID string `arg:"" name:"id"`
}

func (c callOnQuery) Run(ctx context.Context, client admin.Client, parsed *kong.Context) error {
	return client.Call(ctx, parsed.Selected().Tag.Get("call"), c.ID)
}
