// App is what the tests' containers run. With no arguments it serves the container's files on port 8080,
// with "linger" it also ignores SIGTERM, with "late" it listens only after a second, with "pause" it only waits,
// and with "exit N" it ends with that code.
// Further arguments after N are printed first, 200 ms apart, to standard output and standard error in turn.
package main

import (
	"fmt"
	"log"
	"math"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"
)

func main() {
	if len(os.Args) >= 3 && os.Args[1] == "exit" {
		for i, line := range os.Args[3:] {
			fmt.Fprintln([]*os.File{os.Stdout, os.Stderr}[i%2], line)
			time.Sleep(200 * time.Millisecond)
		}
		code, _ := strconv.Atoi(os.Args[2])
		os.Exit(code)
	}
	if len(os.Args) == 2 && os.Args[1] == "pause" {
		time.Sleep(math.MaxInt64)
	}
	if len(os.Args) == 2 && os.Args[1] == "linger" {
		signal.Ignore(syscall.SIGTERM)
	}
	if len(os.Args) == 2 && os.Args[1] == "late" {
		time.Sleep(time.Second)
	}
	log.Fatal(http.ListenAndServe(":8080", http.FileServer(http.Dir("/"))))
}
