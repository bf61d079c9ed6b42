// Command accelproxy is an analytics accelerator for PostgreSQL. This package holds only flags and wiring.
package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/alecthomas/kong"
	"github.com/willabides/kongplete"

	"accelproxy/cmd/accelproxy/internal/config"
)

// version is set by scripts/release.
var version string

const description = `An analytics accelerator for PostgreSQL: applications change a port, and their heavy reads run on a column copy.

Examples:

	accelproxy demo
	accelproxy doctor --source postgres://accelproxy@db/shop --tables 'public.*'
	accelproxy serve --source postgres://accelproxy@db/shop --tables 'public.*'
	accelproxy status --url postgres://dba@localhost:6432/shop`

type cli struct {
	Config string `help:"A TOML file whose keys are the flags' names." placeholder:"FILE"`
	logFlags
	Version kong.VersionFlag `help:"Print the version." env:"-"`

	Demo    demoCommand    `cmd:"" group:"Run" help:"Try it on a scratch PostgreSQL with sample data and live writes."`
	Serve   serveCommand   `cmd:"" group:"Run" help:"Run the proxy, with an accelerator beside it."`
	Capture captureCommand `cmd:"" group:"Run" help:"Write the source's changes to Kafka, for nodes to follow."`
	Node    nodeCommand    `cmd:"" group:"Run" help:"Run an accelerator that follows Kafka, for proxies on other machines."`
	Child   childCommand   `cmd:"" name:"local-node" hidden:""`

	Status       statusCommand       `cmd:"" group:"Control a running proxy" help:"Show health, lag and queue depth."`
	Table        tableCommand        `cmd:"" group:"Control a running proxy" help:"List, add, remove, reload, enable, disable or distribute tables."`
	Query        queryCommand        `cmd:"" group:"Control a running proxy" help:"List or cancel queries."`
	Replication  replicationCommand  `cmd:"" group:"Control a running proxy" help:"Pause or resume replication."`
	Acceleration accelerationCommand `cmd:"" group:"Control a running proxy" help:"Switch all acceleration off or on."`
	Reload       reloadCommand       `cmd:"" group:"Control a running proxy" help:"Read the configuration again, as SIGHUP does."`
	Validate     validateCommand     `cmd:"" group:"Control a running proxy" help:"Compare tables and queries on both sides, at one commit."`

	Advise     adviseCommand     `cmd:"" group:"Set up" help:"Tell what acceleration would do for a workload. It changes nothing."`
	Doctor     doctorCommand     `cmd:"" group:"Set up" help:"Check a source and its cluster, and print each fix. It changes nothing."`
	Teardown   teardownCommand   `cmd:"" group:"Set up" help:"Remove from a source and its cluster all that accelproxy created there."`
	Completion completionCommand `cmd:"" group:"Set up" help:"Print the line that turns on completion in your login shell: bash, zsh or fish."`
}

// BeforeResolve loads the configuration file, once the flags and variables have named it.
func (*cli) BeforeResolve(parser *kong.Kong, parsed *kong.Context) error {
	if command := parsed.Selected(); command != nil && command.Hidden {
		return nil // a restarted node must not read a file that has been edited since
	}
	for _, flag := range parsed.Flags() {
		if path, _ := parsed.FlagValue(flag).(string); flag.Name == "config" && path != "" {
			file, err := config.Load(path, parser.Model)
			parsed.AddResolver(file)
			return err
		}
	}
	return nil
}

// completionCommand leaves out kongplete's --uninstall, which does nothing.
type completionCommand struct{}

func (completionCommand) Run(parsed *kong.Context) error {
	return new(kongplete.InstallCompletions).BeforeApply(parsed)
}

type logFlags struct {
	LogLevel  slog.Level `help:"debug, info, warn or error." default:"info" placeholder:"LEVEL"`
	LogFormat string     `help:"text or json." default:"text" enum:"text,json"`
}

func (f logFlags) logger() *slog.Logger {
	options := &slog.HandlerOptions{Level: f.LogLevel}
	if f.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}

func newParser(flags *cli) *kong.Kong {
	return kong.Must(flags, kong.Name("accelproxy"), kong.Description(description), kong.DefaultEnvars("ACCELPROXY"),
		kong.Vars{"version": "accelproxy " + version}, kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true, FlagsLast: true, WrapUpperBound: 120}))
}

func main() {
	if build, ok := debug.ReadBuildInfo(); ok && version == "" {
		version = build.Main.Version
	}
	var flags cli
	parser := newParser(&flags)
	kongplete.Complete(parser)
	args := os.Args[1:]
	if len(args) == 0 {
		args = []string{"--help"}
	}
	parsed, err := parser.Parse(args)
	parser.FatalIfErrorf(err)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal does not wait for the drain
	slog.SetDefault(flags.logger())
	parsed.BindTo(ctx, (*context.Context)(nil))
	parser.FatalIfErrorf(parsed.Run(flags.logFlags))
}
