package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"regexp"

	"golang.org/x/term"

	"github.com/ensure/ensure"
)

// columns returns 0 unless out is a terminal.
func columns(out io.Writer) (width int) {
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		width, _, _ = term.GetSize(int(file.Fd()))
		return cmp.Or(width, 80)
	}
	return 0
}

// progress redraws one line on a terminal. Anywhere else, it writes a line for each event.
func progress(out io.Writer, columns int) func(ensure.Event) {
	finished := ""
	return func(e ensure.Event) {
		detail := e.Status
		switch {
		case e.Kind == ensure.EventFinished:
			finished = fmt.Sprintf("[%d/%d] ", e.Done, e.Total)
		case e.Kind == ensure.EventRetrying:
			detail = e.Err.Error()
		case e.Total > 0:
			detail = fmt.Sprintf("(%d/%d) %s", e.Done, e.Total, e.Status)
		}
		if line := fmt.Sprintf("%s%q %s %s", finished, e.Call, e.Kind, detail); columns > 0 {
			fmt.Fprintf(out, "%s%.*s", eraseLine, columns-1, line)
		} else {
			fmt.Fprintln(out, line)
		}
	}
}

const eraseLine = "\r\x1b[K"

// coloured paints each line of a diff by its mark.
func coloured(diff string) string {
	for mark, colour := range map[string]string{`[-x]`: "31", `\+`: "32", `~`: "33", `!`: "35"} {
		diff = regexp.MustCompile(`(?m)^ *`+mark+` .*`).ReplaceAllString(diff, "\x1b["+colour+"m$0\x1b[0m")
	}
	return diff
}
