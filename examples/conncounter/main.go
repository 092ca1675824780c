// Conncounter waits for a port to drain on another host or in a container. It shows a custom connection
// counter, which runs Linux's ss command there.
//
// Usage:
//
//	conncounter PORT [COMMAND...]
//	conncounter 443 ssh web-1
//	conncounter 8080 docker exec web
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strconv"

	"github.com/ensure/ensure/waitfor"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println("drained")
}

func run(ctx context.Context, args []string) error {
	if len(args) == 0 {
		return errors.New("usage: conncounter PORT [COMMAND...]")
	}
	port, err := strconv.Atoi(args[0])
	if err != nil {
		return fmt.Errorf("%q is not a port number", args[0])
	}
	_, err = waitfor.Until(ctx, waitfor.Drained{Port: port, Counter: ssCounter{args[1:]}}, &waitfor.Options{Logger: slog.Default()})
	return err
}
