package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"strconv"
	"time"

	"github.com/ensure/ensure/waitfor"
)

func (c command) wait(ctx context.Context, kind, target string, pattern []string) error {
	port, _ := strconv.Atoi(target) // waitfor refuses port 0
	conditions := map[string]waitfor.Condition{
		"open": waitfor.PortOpen{Address: target}, "closed": waitfor.PortClosed{Address: target}, "drained": waitfor.Drained{Port: port},
		"file": waitfor.PathExists{Path: target}, "http": waitfor.HTTP{URL: target},
	}
	if len(pattern) > 0 {
		conditions = map[string]waitfor.Condition{
			"file": waitfor.FileMatches{Path: target, Pattern: pattern[0]}, "http": waitfor.HTTP{URL: target, Pattern: pattern[0]},
		}
	}
	if conditions[kind] == nil || len(pattern) > 1 {
		return errUsage
	}
	result, err := waitfor.Until(ctx, conditions[kind], &waitfor.Options{Logger: slog.New(slog.NewTextHandler(c.stderr, nil))})
	switch {
	case err != nil:
	case c.json:
		err = json.NewEncoder(c.stdout).Encode(result)
	default:
		fmt.Fprintf(c.stdout, "met after %s, with the groups %q\n", result.Elapsed.Round(time.Millisecond), result.Groups)
	}
	return err
}
