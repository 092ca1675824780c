package dockerenv_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/ensure/ensure/swarm"
	"github.com/ensure/ensure/swarm/dockerenv"
	"github.com/ensure/ensure/swarm/swarmtest"
)

// configDir stands in for a ~/.docker that has one file.
func configDir(name, content string) string {
	dir, err := os.MkdirTemp("", "docker")
	path := filepath.Join(dir, name)
	if err != nil || os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, []byte(content), 0o600) != nil {
		log.Fatal("cannot write ", path)
	}
	return dir
}

func ExampleNewClient() {
	daemon := swarmtest.NewServer()
	defer daemon.Close()
	// This is what `docker context create prod --docker host=...` stores.
	dir := configDir(fmt.Sprintf("contexts/meta/%x/meta.json", sha256.Sum256([]byte("prod"))),
		`{"Name": "prod", "Endpoints": {"docker": {"Host": "`+daemon.URL+`"}}}`)
	defer func() { _ = os.RemoveAll(dir) }()

	client, err := dockerenv.NewClient(dockerenv.Config{Context: "prod", Dir: dir}) // the zero Config is the current context
	if err != nil {
		fmt.Println(err)
		return
	}
	defer func() { _ = client.Close() }()

	result, err := swarm.EnsureCluster(context.Background(), client, swarm.ClusterSpec{}, nil)
	fmt.Println(result.Action, err)
	// Output: created <nil>
}

func ExampleRegistryAuth() {
	dir := configDir("config.json", `{"auths": {"registry.example.com": {"auth": "ZGVwbG95Omh1bnRlcjI="}}}`)
	defer func() { _ = os.RemoveAll(dir) }()

	spec := swarm.ServiceSpec{Name: "web", Image: "registry.example.com/web:1"}
	var err error
	spec.RegistryAuth, err = dockerenv.RegistryAuth(context.Background(), dockerenv.Config{Dir: dir}, spec.Image)
	fmt.Println(spec.RegistryAuth.Username, spec.RegistryAuth.Password, err)
	// Output: deploy (sensitive) <nil>
}
