package kubelet

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"runtime"
	"testing/fstest"

	"github.com/ensure/ensure/internal/testbed/app"
)

// imageArchive returns app.Image as `docker save` would. It only pauses unless a pod gives it arguments, so
// that it can be the pods' sandbox too.
func imageArchive() ([]byte, error) {
	layer, err := app.Layer()
	if err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	writer := tar.NewWriter(&packed)
	err = writer.AddFS(fstest.MapFS{
		"layer.tar": {Data: layer},
		"config.json": {Data: fmt.Appendf(nil, `{"os": "linux", "architecture": %q, "config": {"Entrypoint": ["/app"], "Cmd": ["pause"]},
			"rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}}`, runtime.GOARCH, sha256.Sum256(layer))},
		"manifest.json": {Data: fmt.Appendf(nil, `[{"Config": "config.json", "RepoTags": [%q], "Layers": ["layer.tar"]}]`, app.Image)},
	})
	err = errors.Join(err, writer.Close())
	return packed.Bytes(), err
}
