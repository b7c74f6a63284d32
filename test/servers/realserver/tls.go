package realserver

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"
)

// TLS names PEM files. The certificate must be good for 127.0.0.1, and for
// Redis's sentinels and clusters also as a client's.
type TLS struct {
	CA, Cert, Key string
	// Mutual also demands a client certificate that CA has signed.
	Mutual bool
}

// writeCertificates copies the files into the server's directory: PostgreSQL
// wants a key that only it can read, and Kafka one file, with the key in PKCS #8.
func (s *Server) writeCertificates() error {
	t := s.opts.TLS
	if t == nil {
		return nil
	}
	ca, caErr := os.ReadFile(t.CA)
	cert, certErr := os.ReadFile(t.Cert)
	pair, pairErr := tls.LoadX509KeyPair(t.Cert, t.Key)
	if err := errors.Join(caErr, certErr, pairErr); err != nil {
		return err
	}
	der, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	if err != nil {
		return err
	}
	key := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
	return errors.Join(
		s.write("ca.pem", string(ca)),
		s.write("cert.pem", string(cert)),
		s.write("key.pem", key),
		s.write("both.pem", key, string(cert)),
	)
}
