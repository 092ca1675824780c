package swarm

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
)

// pemBlocks returns the blocks whose type ends in suffix. It takes text as editors save it, and as
// YAML indents it.
func pemBlocks(text, suffix string) []*pem.Block {
	lines := strings.FieldsFunc(strings.ReplaceAll(text, byteOrderMark, ""), func(r rune) bool { return r == '\n' || r == '\r' })
	for i := range lines {
		lines[i] = strings.TrimSpace(lines[i])
	}
	var blocks []*pem.Block
	for block, rest := pem.Decode([]byte(strings.Join(lines, "\n"))); block != nil; block, rest = pem.Decode(rest) {
		if strings.HasSuffix(block.Type, suffix) {
			blocks = append(blocks, block)
		}
	}
	return blocks
}

// parseCertificate reads exactly one certificate. Its errors are worded to follow the path of a field.
func parseCertificate(text string) (*x509.Certificate, error) {
	blocks := pemBlocks(text, "CERTIFICATE")
	switch {
	case len(blocks) == 0:
		return nil, errors.New("holds no PEM certificate; give the file's contents as UTF-8, not its path")
	case len(blocks) > 1:
		return nil, fmt.Errorf("holds %d certificates; give only the root", len(blocks))
	}
	certificate, err := x509.ParseCertificate(blocks[0].Bytes)
	if err != nil {
		return nil, fmt.Errorf("is not a valid certificate: %w", err)
	}
	return certificate, nil
}

// parseKey returns exactly one private key, as clean PEM. Its errors are worded to follow the path of a field.
func parseKey(text string) (string, error) {
	blocks := pemBlocks(text, "PRIVATE KEY")
	switch {
	case len(blocks) == 0:
		return "", errors.New("holds no PEM private key; give the file's contents as UTF-8, not its path")
	case len(blocks) > 1:
		return "", fmt.Errorf("holds %d private keys; give one", len(blocks))
	case strings.Contains(blocks[0].Type+blocks[0].Headers["Proc-Type"], "ENCRYPTED"):
		return "", errors.New("is encrypted; give it without a passphrase")
	}
	return string(pem.EncodeToMemory(blocks[0])), nil
}

func encodeCertificate(certificate *x509.Certificate) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw}))
}

// fingerprint stands for PEM certificates in a diff, however they are spelled.
func fingerprint(text string) string {
	var prints []string
	for _, block := range pemBlocks(text, "CERTIFICATE") {
		prints = append(prints, fmt.Sprintf("sha256:%x", sha256.Sum256(block.Bytes)))
	}
	return strings.Join(prints, " ")
}
