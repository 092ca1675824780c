package dockerapi

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/docker/docker/client"
)

// OtherContext returns the name of the docker command's current context, if the command would talk to
// another daemon than a client that follows the environment. It returns "" if it cannot tell.
func OtherContext() string {
	dir, err := configDir()
	if err != nil || os.Getenv(client.EnvOverrideHost) != "" {
		return ""
	}
	name := os.Getenv("DOCKER_CONTEXT")
	if name == "" {
		name = readJSON[struct{ CurrentContext string }](filepath.Join(dir, "config.json")).CurrentContext
	}
	if name == "" || name == "default" {
		return ""
	}
	id := sha256.Sum256([]byte(name))
	type metadata struct {
		Endpoints struct{ Docker struct{ Host string } }
	}
	if readJSON[metadata](filepath.Join(dir, "contexts", "meta", hex.EncodeToString(id[:]), "meta.json")).Endpoints.Docker.Host == client.DefaultDockerHost {
		return ""
	}
	return name
}

func configDir() (string, error) {
	if dir := os.Getenv("DOCKER_CONFIG"); dir != "" {
		return dir, nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".docker"), err
}

// readJSON returns the zero value for a file that is missing or damaged, since the file only decides on a warning.
func readJSON[T any](path string) (value T) {
	text, _ := os.ReadFile(path) //nolint:gosec // the user's own configuration
	_ = json.Unmarshal(text, &value)
	return value
}
