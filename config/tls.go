package config

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
)

// TLS is the "tls" section of a module. Files are PEM.
type TLS struct {
	// Enabled turns TLS on. So does any of the other fields.
	Enabled bool `yaml:"enabled"`
	// CAFile verifies the peer. Without it, a client trusts the system's
	// authorities and a server asks for no certificate.
	CAFile string `yaml:"ca_file"`
	// CertFile and KeyFile are this side's own certificate.
	CertFile string `yaml:"cert_file"`
	KeyFile  string `yaml:"key_file"`
	// ServerName is the name that a client expects in the server's
	// certificate, if not the host that it dials.
	ServerName string `yaml:"server_name"`
}

// Client reads the files and returns a client's configuration, or nil if TLS
// is off.
func (t TLS) Client() (*tls.Config, error) {
	if t == (TLS{}) {
		return nil, nil
	}
	c := &tls.Config{ServerName: t.ServerName}
	if (t.CertFile == "") != (t.KeyFile == "") {
		return nil, errors.New("tls.cert_file and tls.key_file go together; set both")
	}
	if t.CertFile != "" {
		cert, err := tls.LoadX509KeyPair(t.CertFile, t.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("tls.cert_file and tls.key_file: %w", err)
		}
		c.Certificates = []tls.Certificate{cert}
	}
	if t.CAFile != "" {
		pem, err := readBounded(t.CAFile)
		if err != nil {
			return nil, fmt.Errorf("tls.ca_file: %w", err)
		}
		c.RootCAs = x509.NewCertPool()
		if !c.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("tls.ca_file: %s holds no PEM certificate", t.CAFile)
		}
	}
	return c, nil
}

// Server reads the files and returns a server's configuration, or nil if TLS
// is off.
func (t TLS) Server() (*tls.Config, error) {
	c, err := t.Client()
	if c == nil {
		return nil, err
	}
	if len(c.Certificates) == 0 {
		return nil, errors.New("a server needs tls.cert_file and tls.key_file")
	}
	if c.RootCAs != nil {
		c.ClientCAs, c.ClientAuth = c.RootCAs, tls.RequireAndVerifyClientCert
	}
	return c, nil
}
