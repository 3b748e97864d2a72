{{define "namespaces"}}office:version="1.3" xmlns:office="urn:oasis:names:tc:opendocument:xmlns:office:1.0"
 xmlns:style="urn:oasis:names:tc:opendocument:xmlns:style:1.0" xmlns:text="urn:oasis:names:tc:opendocument:xmlns:text:1.0"
 xmlns:table="urn:oasis:names:tc:opendocument:xmlns:table:1.0" xmlns:draw="urn:oasis:names:tc:opendocument:xmlns:drawing:1.0"
 xmlns:fo="urn:oasis:names:tc:opendocument:xmlns:xsl-fo-compatible:1.0" xmlns:svg="urn:oasis:names:tc:opendocument:xmlns:svg-compatible:1.0"
 xmlns:script="urn:oasis:names:tc:opendocument:xmlns:script:1.0" xmlns:of="urn:oasis:names:tc:opendocument:xmlns:of:1.2"
 xmlns:meta="urn:oasis:names:tc:opendocument:xmlns:meta:1.0" xmlns:xlink="http://www.w3.org/1999/xlink" xmlns:ooo="http://openoffice.org/2004/office"{{end}}

{{define "opening"}}<?xml version="1.0" encoding="UTF-8"?>
<office:document-content {{template "namespaces"}}>
<office:scripts><office:event-listeners>
<script:event-listener script:language="ooo:script" script:event-name="office:save-done" xlink:type="simple"
 xlink:href="vnd.sun.star.script:Standard.Marks.ShowSaved?language=Basic&amp;location=document"/>
</office:event-listeners></office:scripts>
<office:automatic-styles>
<style:style style:name="unsaved" style:family="graphic">
<style:graphic-properties draw:stroke="none" draw:fill="solid" draw:fill-color="#dddddd" style:wrap="run-through" style:run-through="foreground"
 style:vertical-pos="from-top" style:vertical-rel="page" style:horizontal-pos="from-left" style:horizontal-rel="page"/>
</style:style>{{end}}
