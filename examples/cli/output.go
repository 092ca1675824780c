package main

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/waitfor"
)

// output keeps results on standard output, and progress on standard error.
type output struct {
	results, errors io.Writer
	progress        *slog.Logger
	json, colour    bool
}

func newOutput(stdout, stderr io.Writer, json bool) output {
	file, isFile := stdout.(*os.File)
	return output{
		results: stdout, errors: stderr, json: json,
		colour: isFile && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == "",
		progress: slog.New(slog.NewTextHandler(stderr, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey || a.Key == slog.LevelKey {
				return slog.Attr{}
			}
			return a
		}})),
	}
}

// report shows a result beside an error too, since it holds the writes that were made.
func (o output) report(r ensure.Result, err error) {
	switch {
	case err != nil && !r.Changed() && len(ensure.ReportOf(r).Warnings) == 0:
	case o.json:
		o.encode("result", r)
	default:
		for line := range strings.Lines(r.Diff()) {
			fmt.Fprintln(o.results, o.paint(strings.TrimSuffix(line, "\n")))
		}
	}
}

func (o output) waited(r waitfor.Result) {
	switch {
	case o.json:
		o.encode("result", r)
	case len(r.Groups) > 0:
		fmt.Fprintf(o.results, "met after %s: %q\n", r.Elapsed.Round(time.Millisecond), r.Groups)
	default:
		fmt.Fprintf(o.results, "met after %s\n", r.Elapsed.Round(time.Millisecond))
	}
}

// paint colours a line of a diff by its mark.
func (o output) paint(line string) string {
	const red, green, yellow, magenta, plain = "\x1b[31m", "\x1b[32m", "\x1b[33m", "\x1b[35m", "\x1b[0m"
	colour := map[byte]string{'-': red, '+': green, '~': yellow, '!': magenta}[strings.TrimSpace(line)[0]]
	if !o.colour || colour == "" {
		return line
	}
	return colour + line + plain
}

func (o output) fail(message string) {
	if o.json {
		o.encode("error", message)
	}
	fmt.Fprintln(o.errors, "error:", message)
}

// encode writes one line. The JSON of a result holds no secret.
func (o output) encode(key string, value any) {
	_ = json.NewEncoder(o.results).Encode(map[string]any{key: value}) // results always encode
}
