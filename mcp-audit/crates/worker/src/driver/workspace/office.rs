//! A workbook, a document and a slide deck, each with the least in it that its usual libraries need.

use std::io::{Cursor, Write};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

const OFFICE: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
const PACKAGE: &str = "http://schemas.openxmlformats.org/package/2006";
const SCHEMAS: &str = "http://schemas.openxmlformats.org";

/// A part's path, its content type, the kind of relationship by which others refer to it, its XML, and the parts that it
/// refers to, as `rId1` and so on.
type Part<'a> = (&'a str, &'a str, &'a str, String, &'a [usize]);

pub(super) fn zip(files: impl IntoIterator<Item = (String, String)>) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    for (path, text) in files {
        archive.start_file(path, options).expect("a new name");
        archive.write_all(text.as_bytes()).expect("memory takes every write");
    }
    archive.finish().expect("memory takes every write").into_inner()
}

/// The first part is the main one.
fn package(parts: &[Part]) -> Vec<u8> {
    let relationships = |to: &[usize]| {
        let each = (1..).zip(to).map(|(number, &part)| {
            let (path, _, kind, ..) = &parts[part];
            format!(r#"<Relationship Id="rId{number}" Type="{OFFICE}/{kind}" Target="/{path}"/>"#)
        });
        format!(
            r#"<Relationships xmlns="{PACKAGE}/relationships">{}</Relationships>"#,
            String::from_iter(each)
        )
    };
    let types = String::from_iter(parts.iter().map(|(path, kind, ..)| {
        format!(r#"<Override PartName="/{path}" ContentType="application/vnd.openxmlformats-officedocument.{kind}+xml"/>"#)
    }));
    let usual = r#"<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>"#;
    let mut files = vec![
        (
            "[Content_Types].xml".into(),
            format!(r#"<Types xmlns="{PACKAGE}/content-types">{usual}{types}</Types>"#),
        ),
        ("_rels/.rels".into(), relationships(&[0])),
    ];
    for (path, _, _, xml, refers_to) in parts {
        let (folder, name) = path.rsplit_once('/').expect("a part is in a folder");
        files.push((path.to_string(), xml.clone()));
        files.extend(
            (!refers_to.is_empty())
                .then(|| (format!("{folder}/_rels/{name}.rels"), relationships(refers_to))),
        );
    }
    zip(files
        .into_iter()
        .map(|(path, xml)| (path, format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{xml}"))))
}

/// `Sheet1`, with a heading and two rows in `A1:B3`.
pub(super) fn workbook() -> Vec<u8> {
    let namespaces = format!(r#"xmlns="{SCHEMAS}/spreadsheetml/2006/main" xmlns:r="{OFFICE}""#);
    let cell = |place: String, value: &str| match value.parse::<u8>() {
        Ok(_) => format!(r#"<c r="{place}"><v>{value}</v></c>"#),
        Err(_) => format!(r#"<c r="{place}" t="inlineStr"><is><t>{value}</t></is></c>"#),
    };
    let rows =
        (1..).zip([["name", "quantity"], ["apples", "3"], ["pears", "5"]]).map(|(row, [first, second])| {
            format!(
                r#"<row r="{row}">{}{}</row>"#,
                cell(format!("A{row}"), first),
                cell(format!("B{row}"), second)
            )
        });
    let sheet = format!(
        r#"<worksheet {namespaces}><dimension ref="A1:B3"/><sheetData>{}</sheetData></worksheet>"#,
        String::from_iter(rows)
    );
    let book = format!(
        r#"<workbook {namespaces}><sheets><sheet name="Sheet1" sheetId="1" r:id="rId1"/><sheet name="Sheet2" sheetId="2" r:id="rId2"/></sheets></workbook>"#
    );
    let styles = format!(
        r#"<styleSheet {namespaces}><fonts count="1"><font><sz val="11"/><name val="Calibri"/></font></fonts><fills count="2"><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills><borders count="1"><border/></borders><cellStyleXfs count="1"><xf/></cellStyleXfs><cellXfs count="1"><xf xfId="0"/></cellXfs><cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>"#
    );
    package(&[
        ("xl/workbook.xml", "spreadsheetml.sheet.main", "officeDocument", book, &[1, 2, 3]),
        ("xl/worksheets/sheet1.xml", "spreadsheetml.worksheet", "worksheet", sheet.clone(), &[]),
        ("xl/worksheets/sheet2.xml", "spreadsheetml.worksheet", "worksheet", sheet, &[]),
        ("xl/styles.xml", "spreadsheetml.styles", "styles", styles, &[]),
    ])
}

/// A heading, two paragraphs and a table.
pub(super) fn document() -> Vec<u8> {
    let namespace = format!(r#"xmlns:w="{SCHEMAS}/wordprocessingml/2006/main""#);
    let paragraph = |style, text| {
        format!(r#"<w:p><w:pPr><w:pStyle w:val="{style}"/></w:pPr><w:r><w:t>{text}</w:t></w:r></w:p>"#)
    };
    let row = format!("<w:tr>{}</w:tr>", format!("<w:tc>{}</w:tc>", paragraph("Normal", "apples")).repeat(3));
    let body = [
        paragraph("Heading1", "Notes"),
        paragraph("Normal", "The first line of the notes."),
        paragraph("Normal", "The second line of the notes."),
        format!("<w:tbl><w:tblPr/><w:tblGrid>{}</w:tblGrid>{}</w:tbl>", r#"<w:gridCol w:w="2000"/>"#.repeat(3), row.repeat(3)),
        r#"<w:sectPr><w:pgSz w:w="12240" w:h="15840"/><w:pgMar w:top="1440" w:right="1440" w:bottom="1440" w:left="1440"/></w:sectPr>"#.into(),
    ];
    let names = [
        "Normal",
        "Title",
        "heading 1",
        "heading 2",
        "heading 3",
        "List Bullet",
        "List Number",
        "Table Grid",
    ];
    let styles = String::from_iter(names.map(|name| {
        let (id, kind) = (name.replace(' ', "").replace("head", "Head"), if name == "Table Grid" { "table" } else { "paragraph" });
        let default = u8::from(name == "Normal");
        format!(r#"<w:style w:type="{kind}" w:default="{default}" w:styleId="{id}"><w:name w:val="{name}"/></w:style>"#)
    }));
    let document = format!("<w:document {namespace}><w:body>{}</w:body></w:document>", body.concat());
    package(&[
        ("word/document.xml", "wordprocessingml.document.main", "officeDocument", document, &[1]),
        (
            "word/styles.xml",
            "wordprocessingml.styles",
            "styles",
            format!("<w:styles {namespace}>{styles}</w:styles>"),
            &[],
        ),
    ])
}

/// Two slides, each with a title and a text.
pub(super) fn deck() -> Vec<u8> {
    let namespaces = format!(
        r#"xmlns:a="{SCHEMAS}/drawingml/2006/main" xmlns:p="{SCHEMAS}/presentationml/2006/main" xmlns:r="{OFFICE}""#
    );
    let shapes = String::from_iter([(2, r#"type="title""#), (3, r#"idx="1""#)].map(|(id, placeholder)| {
        format!(
            r#"<p:sp><p:nvSpPr><p:cNvPr id="{id}" name="Text {id}"/><p:cNvSpPr/><p:nvPr><p:ph {placeholder}/></p:nvPr></p:nvSpPr><p:spPr><a:xfrm><a:off x="0" y="{id}000000"/><a:ext cx="9000000" cy="900000"/></a:xfrm></p:spPr><p:txBody><a:bodyPr/><a:p><a:r><a:t>Notes</a:t></a:r></a:p></p:txBody></p:sp>"#
        )
    }));
    let page = |tag: &str, more: &str| {
        let group =
            r#"<p:nvGrpSpPr><p:cNvPr id="1" name=""/><p:cNvGrpSpPr/><p:nvPr/></p:nvGrpSpPr><p:grpSpPr/>"#;
        format!(
            r#"<p:{tag} {namespaces}><p:cSld name="Notes"><p:spTree>{group}{shapes}</p:spTree></p:cSld>{more}</p:{tag}>"#
        )
    };
    let deck = format!(
        r#"<p:presentation {namespaces}><p:sldMasterIdLst><p:sldMasterId id="2147483648" r:id="rId1"/></p:sldMasterIdLst><p:sldIdLst><p:sldId id="256" r:id="rId2"/><p:sldId id="257" r:id="rId3"/></p:sldIdLst><p:sldSz cx="9144000" cy="6858000"/></p:presentation>"#
    );
    let layouts = r#"<p:sldLayoutIdLst><p:sldLayoutId id="2147483649" r:id="rId1"/><p:sldLayoutId id="2147483650" r:id="rId2"/></p:sldLayoutIdLst>"#;
    package(&[
        ("ppt/presentation.xml", "presentationml.presentation.main", "officeDocument", deck, &[1, 4, 5]),
        (
            "ppt/slideMasters/slideMaster1.xml",
            "presentationml.slideMaster",
            "slideMaster",
            page("sldMaster", layouts),
            &[2, 3],
        ),
        (
            "ppt/slideLayouts/slideLayout1.xml",
            "presentationml.slideLayout",
            "slideLayout",
            page("sldLayout", ""),
            &[1],
        ),
        (
            "ppt/slideLayouts/slideLayout2.xml",
            "presentationml.slideLayout",
            "slideLayout",
            page("sldLayout", ""),
            &[1],
        ),
        ("ppt/slides/slide1.xml", "presentationml.slide", "slide", page("sld", ""), &[2]),
        ("ppt/slides/slide2.xml", "presentationml.slide", "slide", page("sld", ""), &[3]),
    ])
}
