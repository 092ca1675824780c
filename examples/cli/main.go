// Cli is an in-house command to copy. It keeps the resources of a YAML file as the file says, and waits
// for things. It finds ECS, Docker and OpenShift as their own commands do.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"
)

const usage = `usage: cli [flags] plan FILE      show what apply would change
       cli [flags] apply FILE     make the resources so, in order
       cli [flags] remove FILE    remove them, in reverse order
       cli [flags] wait open|closed HOST:PORT
       cli [flags] wait file PATH [PATTERN]
       cli [flags] wait http URL [PATTERN]
       cli [flags] wait drained PORT

  --json          write a line of JSON for each result, and for an error
  --force         let remove stop running work
  --timeout 10m   give up after that long, instead of after each wait's default

The exit code is 0 if nothing changed, 2 if something did or would, 1 on failure, and 130 on Ctrl-C.
`

const (
	exitUnchanged   = 0
	exitFailed      = 1
	exitChanged     = 2
	exitInterrupted = 130
)

var errUsage = errors.New("wrong arguments; see --help")

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the process at once
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	c, err := parse(args)
	c.out = newOutput(stdout, stderr, c.json)
	changed := false
	if err == nil {
		changed, err = c.execute(ctx)
	}
	switch {
	case errors.Is(err, flag.ErrHelp):
		fmt.Fprint(stdout, usage)
		return exitUnchanged
	case err != nil && ctx.Err() != nil:
		c.out.fail("interrupted; it is safe to run this again")
		return exitInterrupted
	case err != nil:
		c.out.fail(err.Error())
		return exitFailed
	case changed:
		return exitChanged
	default:
		return exitUnchanged
	}
}

type command struct {
	args        []string
	json, force bool
	timeout     time.Duration
	out         output
}

// parse takes flags from anywhere among the arguments, up to a "--".
func parse(args []string) (c command, _ error) {
	flags := flag.NewFlagSet("cli", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.BoolVar(&c.json, "json", false, "")
	flags.BoolVar(&c.force, "force", false, "")
	flags.DurationVar(&c.timeout, "timeout", 0, "")
	var literal []string
	if i := slices.Index(args, "--"); i >= 0 {
		args, literal = args[:i], args[i+1:]
	}
	for {
		if err := flags.Parse(args); err != nil || flags.NArg() == 0 {
			c.args = append(c.args, literal...)
			return c, err
		}
		c.args, args = append(c.args, flags.Arg(0)), flags.Args()[1:]
	}
}

func (c command) execute(ctx context.Context) (changed bool, _ error) {
	if c.timeout != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.timeout)
		defer cancel()
	}
	if len(c.args) < 2 {
		return false, errUsage
	}
	switch verb := c.args[0]; {
	case verb == "wait":
		return false, c.wait(ctx, c.args[1], c.args[2:])
	case len(c.args) == 2 && (verb == "plan" || verb == "apply" || verb == "remove"):
		return c.converge(ctx, verb, c.args[1])
	default:
		return false, errUsage
	}
}
