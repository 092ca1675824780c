package main

import (
	"context"
	"os"
	"path/filepath"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/swarm/dockerenv"
	"github.com/ensure/ensure/swarm/stack"
)

// composeStack is a stack in the file. Its paths start from the file's directory.
type composeStack struct {
	Name                                     string
	Files                                    []string
	DotEnv                                   string
	Prune, TakeOverSecrets, WithRegistryAuth bool

	spec stack.Spec // once it is loaded
}

func (c *composeStack) load(ctx context.Context, dir string) (err error) {
	inDir := func(path string) string {
		if path == "" || filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(dir, path)
	}
	source := stack.Source{Name: c.Name, DotEnv: inDir(c.DotEnv)}
	for _, file := range c.Files {
		source.Files = append(source.Files, inDir(file))
	}
	c.spec, err = stack.Load(ctx, source)
	c.spec.Prune, c.spec.TakeOverSecrets, c.spec.FingerprintKey = c.Prune, c.TakeOverSecrets, ensure.NewSecret(os.Getenv("FINGERPRINT_KEY"))
	for i := 0; err == nil && c.WithRegistryAuth && i < len(c.spec.Services); i++ {
		c.spec.Services[i].RegistryAuth, err = dockerenv.RegistryAuth(ctx, dockerenv.Config{}, c.spec.Services[i].Image)
	}
	return err
}
