// Package app builds the program that the tests' containers run, so that no image comes from a registry.
package app

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
)

// Image is the name under which nodes hold the program. Its registry is a closed port, so a node's pull
// fails at once, and the node uses its own copy.
const Image = "localhost:1/app:1"

// Layer returns a tar archive that holds the program in testdata/app, as /app. It builds it once.
var Layer = sync.OnceValues(func() ([]byte, error) {
	dir, err := os.MkdirTemp("", "image")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	_, source, _, _ := runtime.Caller(0)
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", filepath.Join(dir, "app"), "./testdata/app") //nolint:gosec // our own program
	build.Dir, build.Env = filepath.Dir(source), append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w: %s", err, output)
	}
	var packed bytes.Buffer
	writer := tar.NewWriter(&packed)
	err = errors.Join(writer.AddFS(os.DirFS(dir)), writer.Close())
	return packed.Bytes(), err
})
