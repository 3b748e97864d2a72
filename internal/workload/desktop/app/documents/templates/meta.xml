<?xml version="1.0" encoding="UTF-8"?>
<office:document-meta {{template "namespaces"}}><office:meta><meta:generator>tilemark</meta:generator></office:meta></office:document-meta>
