package main

import (
	"context"
	"log/slog"
	"os"

	"github.com/alecthomas/kong"

	"accelproxy/cmd/accelproxy/internal/demo"
)

type demoCommand struct {
	Orders int    `default:"1000000" help:"The sample's size. Each order has three lines."`
	Listen string `default:"127.0.0.1:0" placeholder:"ADDRESS" help:"Where clients connect; by default a free port."`
	HTTP   string `name:"http" default:"127.0.0.1:0" placeholder:"ADDRESS" help:"Where the console listens; by default a free port."`
}

func (c demoCommand) Run(ctx context.Context, logging logFlags) error {
	if logging.LogLevel == slog.LevelInfo {
		logging.LogLevel = slog.LevelWarn
	}
	return demo.Run(ctx, os.Stdout, c.Orders, func(ctx context.Context, source, data string, listening func(clients, console string)) error {
		var serve serveCommand
		args := []string{"--source", source, "--data", data, "--tables", "public.*", "--listen", c.Listen, "--http", c.HTTP}
		if _, err := kong.Must(&serve).Parse(args); err != nil {
			return err
		}
		return (&proxy{flags: &serve, logging: logging}).serve(ctx, listening)
	})
}
