// Stands in for the file of readable-stream that winston's transports import. Node has the same class built in.
module.exports = require("node:stream").Writable;
