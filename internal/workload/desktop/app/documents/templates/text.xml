{{template "opening"}}
</office:automatic-styles>
<office:body><office:text>
<draw:rect draw:name="saved" draw:style-name="unsaved" text:anchor-type="page" text:anchor-page-number="1" svg:x="16cm" svg:y="2cm" svg:width="3cm" svg:height="3cm"/>
<text:p text:style-name="Mark0"/>
{{range 20}}<text:h text:outline-level="1">{{$.Text 30}}</text:h>
{{range 6}}<text:p>{{$.Text 700}}</text:p>
{{end}}{{if lt . $.Page}}<text:p><draw:frame text:anchor-type="as-char" svg:width="12cm" svg:height="9cm"><draw:image xlink:href="Pictures/{{.}}.jpg"/></draw:frame></text:p>
{{end}}{{end}}</office:text></office:body></office:document-content>
