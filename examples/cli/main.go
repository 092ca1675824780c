// Cli is an in-house command to copy. It keeps the resources of a YAML file as the file says, and waits
// for things. It finds ECS, Docker and OpenShift as their own commands do.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/batch"
)

const usage = `usage: cli [flags] plan FILE      show what apply would change
       cli [flags] apply FILE     create and update the resources
       cli [flags] remove FILE    remove them, in reverse order
       cli [flags] wait open|closed HOST:PORT
       cli [flags] wait file PATH [PATTERN]
       cli [flags] wait http URL [PATTERN]
       cli [flags] wait drained PORT

  --json          write the result as JSON
  --markdown      write the result for a pull request's comment
  --reviewed SUM  apply only the plan with this fingerprint; plan and apply need the same secret $REVIEW_KEY
  --force         let remove stop running work
  --timeout 10m   give up after this long, instead of after each wait's default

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
	c := command{stdout: stdout, stderr: stderr}
	switch changed, err := c.execute(ctx, args); {
	case errors.Is(err, flag.ErrHelp):
		fmt.Fprint(stdout, usage)
	case err != nil && ctx.Err() != nil:
		fmt.Fprintln(stderr, "interrupted; run this again to finish, with a new plan if it was --reviewed")
		return exitInterrupted
	case err != nil:
		fmt.Fprintln(stderr, "error:", err)
		return exitFailed
	case changed:
		return exitChanged
	}
	return exitUnchanged
}

type command struct {
	stdout, stderr        io.Writer
	json, markdown, force bool
	reviewed              string
	timeout               time.Duration
}

// parse takes flags from anywhere among the arguments, up to a "--", and returns the other arguments.
func (c *command) parse(args []string) (words []string, _ error) {
	flags := flag.NewFlagSet("cli", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.BoolVar(&c.json, "json", false, "")
	flags.BoolVar(&c.markdown, "markdown", false, "")
	flags.BoolVar(&c.force, "force", false, "")
	flags.DurationVar(&c.timeout, "timeout", 0, "")
	flags.Func("reviewed", "", func(sum string) error {
		c.reviewed = cmp.Or(sum, "empty") // an unset shell variable must not turn the check off
		return nil
	})
	var literal []string
	if i := slices.Index(args, "--"); i >= 0 {
		args, literal = args[:i], args[i+1:]
	}
	for {
		if err := flags.Parse(args); err != nil || flags.NArg() == 0 {
			return append(words, literal...), err
		}
		words, args = append(words, flags.Arg(0)), flags.Args()[1:]
	}
}

func (c command) execute(ctx context.Context, args []string) (changed bool, _ error) {
	words, err := c.parse(args)
	if c.timeout != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.timeout)
		defer cancel()
	}
	switch {
	case err == nil && len(words) > 2 && words[0] == "wait":
		return false, c.wait(ctx, words[1], words[2], words[3:])
	case err == nil && len(words) == 2 && slices.Contains([]string{"plan", "apply", "remove"}, words[0]):
		return c.converge(ctx, words[0], words[1])
	default:
		return false, cmp.Or(err, errUsage)
	}
}

func (c command) converge(ctx context.Context, verb, path string) (changed bool, _ error) {
	if c.reviewed != "" && (verb == "remove" || os.Getenv("REVIEW_KEY") == "") {
		return false, errors.New("--reviewed is for plan and apply, and needs the $REVIEW_KEY that the plan was made with")
	}
	resources, err := load(path)
	if err != nil {
		return false, err
	}
	site := site{dir: filepath.Dir(path), force: c.force, versions: map[string]string{}}
	calls, err := site.calls(ctx, resources, verb == "remove")
	defer func() { _, _ = site.swarm.Close(), site.openshift.Close() }()
	if err != nil {
		return false, err
	}
	summary, err := batch.Run(ctx, calls, &batch.Options{
		DryRun: verb == "plan", KeepGoing: verb == "plan", OnEvent: progress(c.stderr, columns(c.stderr)),
		ReviewKey: ensure.NewSecret(os.Getenv("REVIEW_KEY")), Reviewed: c.reviewed,
	})
	if columns(c.stderr) > 0 {
		fmt.Fprint(c.stderr, eraseLine)
	}
	switch {
	case c.json:
		err = errors.Join(err, json.NewEncoder(c.stdout).Encode(summary))
	case c.markdown:
		fmt.Fprint(c.stdout, summary.Markdown())
	case columns(c.stdout) > 0 && os.Getenv("NO_COLOR") == "":
		fmt.Fprint(c.stdout, coloured(summary.Diff()))
	default:
		fmt.Fprint(c.stdout, summary.Diff())
	}
	return summary.Changed(), err
}
