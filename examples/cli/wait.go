package main

import (
	"context"
	"fmt"
	"strconv"

	"github.com/ensure/ensure/waitfor"
)

func (c command) wait(ctx context.Context, kind string, args []string) error {
	condition, err := conditionOf(kind, args)
	if err != nil {
		return err
	}
	result, err := waitfor.Until(ctx, condition, &waitfor.Options{Logger: c.out.progress})
	if err == nil {
		c.out.waited(result)
	}
	return err
}

func conditionOf(kind string, args []string) (waitfor.Condition, error) {
	switch count := len(args); {
	case kind == "open" && count == 1:
		return waitfor.PortOpen{Address: args[0]}, nil
	case kind == "closed" && count == 1:
		return waitfor.PortClosed{Address: args[0]}, nil
	case kind == "file" && count == 1:
		return waitfor.PathExists{Path: args[0]}, nil
	case kind == "file" && count == 2:
		return waitfor.FileMatches{Path: args[0], Pattern: args[1]}, nil
	case kind == "http" && count == 1:
		return waitfor.HTTP{URL: args[0]}, nil
	case kind == "http" && count == 2:
		return waitfor.HTTP{URL: args[0], Pattern: args[1]}, nil
	case kind == "drained" && count == 1:
		port, err := strconv.Atoi(args[0])
		if err != nil {
			return nil, fmt.Errorf("%q is not a port's number", args[0])
		}
		return waitfor.Drained{Port: port}, nil
	default:
		return nil, errUsage
	}
}
