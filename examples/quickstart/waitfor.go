package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/ensure/ensure/waitfor"
)

// tourWaits waits for a real server on loopback to start, and then to stop.
func tourWaits(ctx context.Context, out io.Writer) error {
	started := time.Now()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if time.Since(started) < time.Second/5 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprintln(w, "version 2.4")
	}))
	defer server.Close()
	address := server.Listener.Addr().String()

	up, err := waitfor.Until(ctx, waitfor.HTTP{URL: server.URL, Pattern: `version (\S+)`}, nil)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "# Waits: a server that is slow to start, and then stops\n%s answered with version %s after %s\n",
		address, up.Groups[0], up.Elapsed.Round(time.Millisecond))

	time.AfterFunc(time.Second/5, server.Close)
	down, err := waitfor.Until(ctx, waitfor.PortClosed{Address: address}, nil)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "%s has closed after %s\n", address, down.Elapsed.Round(time.Millisecond))
	return nil
}
