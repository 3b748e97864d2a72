<?xml version="1.0" encoding="UTF-8"?>
<office:document-styles {{template "namespaces"}}>
<office:styles>
{{- if eq .Kind "text"}}{{range .Series}}
<style:style style:name="Mark{{.}}" style:family="paragraph" style:next-style-name="Mark{{add . 1}}">
<style:paragraph-properties fo:background-color="{{$.Mark "paragraph" .}}" style:line-height-at-least="2.2cm" fo:margin-right="4cm"/>
</style:style>{{end}}
<style:style style:name="Mark{{.Series}}" style:family="paragraph"/>
{{- else if eq .Kind "spreadsheet"}}
<style:style style:name="Default" style:family="table-cell"/>
<style:style style:name="Recalculated" style:family="table-cell"><style:table-cell-properties fo:background-color="{{.Mark "recalculated" 0}}"/></style:style>
{{- end}}
</office:styles>
{{- if eq .Kind "presentation"}}
<office:automatic-styles><style:page-layout style:name="wide">
<style:page-layout-properties fo:page-width="28cm" fo:page-height="15.75cm" fo:margin="0cm" style:print-orientation="landscape"/>
</style:page-layout></office:automatic-styles>
<office:master-styles><style:master-page style:name="Plain" style:page-layout-name="wide"/></office:master-styles>
{{- else if eq .Kind "text"}}{{/* Without these, LibreOffice does not link a style to its next. */}}
<office:master-styles><style:master-page style:name="Standard"/></office:master-styles>
{{- end}}
</office:document-styles>
