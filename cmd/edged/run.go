package main

import (
	"context"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"edged/internal/config"
	"edged/internal/daemon"
	"edged/internal/logging"
	"edged/internal/service"
)

type runCommand struct{ configFlag }

func (*runCommand) Help() string {
	return `SIGTERM stops it and keeps the open windows for the next start. SIGHUP reloads the
configuration: all of it or, if it has a mistake, none.

Example:

  edged run -c edged.yaml`
}

func (c *runCommand) Run(a *app) error {
	return service.Run(a.ctx, a.stderr, func(ctx context.Context, log io.Writer, hooks service.Hooks) error {
		reload := hangups(ctx)
		// A reader of our output that goes away is a sink that fails, and no reason to die.
		signal.Ignore(syscall.SIGPIPE)
		cfg, err := c.load()
		if err != nil {
			return err
		}
		level := new(slog.LevelVar)
		level.Set(cfg.Log.Level)
		return daemon.Run(ctx, daemon.Options{
			Config: cfg, Reload: reload, Load: func() (*config.Config, error) { return config.Load(cfg.Path) },
			Version: version(), Logger: logging.New(log, cfg.Log.Format, level), Level: level, Stdout: a.stdout,
			Ready: hooks.Ready, Alive: hooks.Alive,
		})
	})
}

// hangups receives after each SIGHUP. Those that come during a reload count as one.
func hangups(ctx context.Context) <-chan struct{} {
	signals, reload := make(chan os.Signal, 1), make(chan struct{})
	signal.Notify(signals, syscall.SIGHUP)
	go func() {
		for out := chan<- struct{}(nil); ; {
			select {
			case <-signals:
				out = reload
			case out <- struct{}{}:
				out = nil
			case <-ctx.Done():
				return
			}
		}
	}()
	return reload
}
