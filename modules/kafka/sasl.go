package kafka

import (
	"errors"
	"fmt"
	"strings"

	"github.com/IBM/sarama"
	"github.com/xdg-go/scram"

	"github.com/lastcall/lastcall/config"
)

// SASL is the subsection sasl.
type SASL struct {
	// Mechanism is PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512; empty means no login.
	Mechanism string `yaml:"mechanism"`
	// Username is the account.
	Username string `yaml:"username"`
	// Password is that account's.
	Password config.Secret `yaml:"password"`
}

var scramHashes = map[sarama.SASLMechanism]scram.HashGeneratorFcn{
	sarama.SASLTypeSCRAMSHA256: scram.SHA256,
	sarama.SASLTypeSCRAMSHA512: scram.SHA512,
}

func (s SASL) mechanism() sarama.SASLMechanism {
	return sarama.SASLMechanism(strings.ToUpper(s.Mechanism))
}

func (s SASL) validate() error {
	hash := scramHashes[s.mechanism()]
	switch {
	case s == SASL{}:
		return nil
	case hash == nil && s.mechanism() != sarama.SASLTypePlaintext:
		return fmt.Errorf("sasl.mechanism is %q; choose PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512", s.Mechanism)
	case s.Username == "" || s.Password == "":
		return errors.New("sasl.mechanism is set; set sasl.username and sasl.password too")
	case hash != nil:
		return (&scramLogin{hash: hash}).Begin(s.Username, string(s.Password), "")
	}
	return nil
}

func (s SASL) tune(conf *sarama.Config) {
	if s.Username == "" || s.Password == "" { // none, or left out because only the plan is wanted
		return
	}
	login := &conf.Net.SASL
	login.Enable, login.Mechanism = true, s.mechanism()
	login.User, login.Password = s.Username, string(s.Password)
	if hash := scramHashes[s.mechanism()]; hash != nil {
		login.SCRAMClientGeneratorFunc = func() sarama.SCRAMClient { return &scramLogin{hash: hash} }
	}
}

// scramLogin is one SCRAM exchange, as a [sarama.SCRAMClient].
type scramLogin struct {
	hash scram.HashGeneratorFcn
	*scram.ClientConversation
}

func (l *scramLogin) Begin(user, password, authzID string) error {
	client, err := l.hash.NewClient(user, password, authzID)
	if err != nil { // Not wrapped: it may quote the password.
		return errors.New("sasl.username or sasl.password has a character that SCRAM forbids, such as a control character")
	}
	l.ClientConversation = client.NewConversation()
	return nil
}
