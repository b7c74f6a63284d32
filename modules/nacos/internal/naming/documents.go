package naming

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nacos-group/nacos-sdk-go/v2/common/remote/rpc/rpc_request"
	"github.com/nacos-group/nacos-sdk-go/v2/model"
)

var errNoDocument = errors.New("there is no such document")

// These are answers to a query for a document.
const (
	codeNoDocument = 300
	codeBeingSaved = 400
)

// A Document is a text of settings, by its full name. Over gRPC the public namespace of documents is "".
type Document struct {
	Namespace, Group, DataID string
	// These are set by [Conn.Read].
	Found     bool
	Text, MD5 string
}

// Read returns the document as it is now.
func (c *Conn) Read(ctx context.Context, d Document) (Document, error) {
	for {
		res, err := c.call(ctx, "read", Service{Namespace: d.Namespace}, rpc_request.NewConfigQueryRequest(d.Group, d.DataID, d.Namespace))
		switch {
		case errors.Is(err, errNoDocument):
			return Document{Namespace: d.Namespace, Group: d.Group, DataID: d.DataID}, nil
		case res.ErrorCode == codeBeingSaved && Sleep(ctx, 20*time.Millisecond):
			continue
		case err == nil && res.EncryptedDataKey != "":
			err = errors.New("it is encrypted, which Lastcall cannot read")
		}
		if err != nil {
			return d, fmt.Errorf("read %s: %w", d.DataID, err)
		}
		d.Found, d.Text, d.MD5 = true, res.Content, res.MD5
		return d, nil
	}
}

// Listen asks for a push when one of the documents changes, and reports whether one has since it was read.
func (c *Conn) Listen(ctx context.Context, documents []Document) (changed bool, _ error) {
	req := rpc_request.NewConfigBatchListenRequest(len(documents))
	for _, d := range documents {
		req.ConfigListenContexts = append(req.ConfigListenContexts, model.ConfigListenContext{Tenant: d.Namespace, Group: d.Group, DataId: d.DataID, Md5: d.MD5})
	}
	res, err := c.call(ctx, "read", Service{Namespace: documents[0].Namespace}, req)
	return len(res.ChangedConfigs) > 0, err
}

// Replace stores a text in the place of a document that was read. Nacos refuses if that has changed since.
func (c *Conn) Replace(ctx context.Context, d Document, text string) error {
	req := rpc_request.NewConfigPublishRequest(d.Group, d.DataID, d.Namespace, text, cmp.Or(d.MD5, "0")) // Dubbo's word for none
	_, err := c.call(ctx, "write", Service{Namespace: d.Namespace}, req)
	return err
}
