#!/bin/bash
# bug-seeds.sh DIR: writes small, valid files for tuning.programs and set-aside.programs, the same
# ones every time.
# It needs the suite's jasper, opj_compress, libtiff and bsdtar on PATH.
set -euo pipefail
export LC_ALL=C TZ=UTC
mkdir -p "$1"/{archives,jasper,openjpeg,pdf,tiffcrop,.work}
cd "$1/.work"

pixels() { for ((i = 0; i < $1; i++)); do printf %b "\\$(printf %03o $((i * 37 % 8 * 32)))"; done; }

make_images() {
    { printf 'P6\n8 8\n255\n' && pixels 192; } >colour.ppm
    { printf 'P5\n8 8\n255\n' && pixels 64; } >grey.pgm
    ppm2tiff -c none grey.pgm ../tiffcrop/grey.tif
    ppm2tiff -c lzw -R 72 colour.ppm ../tiffcrop/lzw.tif
    tiffcp -c packbits -t -w 16 -l 16 ../tiffcrop/grey.tif ../tiffcrop/tiled.tif
    jasper -f colour.ppm -T jp2 -O numrlvls=2 -F ../jasper/colour.jp2
    jasper -f grey.pgm -T jpc -O numrlvls=2 -F ../jasper/grey.jpc
    jasper -f grey.pgm -T bmp -F ../jasper/grey.bmp
    jasper -f grey.pgm -T ras -F ../jasper/grey.ras
    opj_compress -i colour.ppm -n 2 -o ../openjpeg/colour.jp2 >/dev/null
    opj_compress -i grey.pgm -n 2 -t 4,4 -o ../openjpeg/tiled.j2k >/dev/null
}

make_archives() {
    local format
    printf 'A tortoise walks.\n' >walk.txt
    ln -s walk.txt link
    printf '#mtree\n%s\n%s\n' 'walk.txt type=file mode=644 time=1582452000.0 uid=0 gid=0 size=18' \
        'link type=link mode=777 time=1582452000.0 uid=0 gid=0 link=walk.txt' >../archives/list.mtree
    for format in pax gnutar odc zip 7zip; do
        bsdtar -c -b 1 --format $format -f ../archives/two.$format @../archives/list.mtree
    done
    bsdtar -c --format ar -f ../archives/one.ar --exclude link @../archives/list.mtree
}

pdf_object() {
    offsets+=("$(wc -c <../pdf/page.pdf)")
    printf '%d 0 obj\n%s\nendobj\n' ${#offsets[@]} "$1" >>../pdf/page.pdf
}
pdf_stream() { pdf_object "<<$1/Length ${#2}>>"$'\nstream\n'"$2"$'\nendstream'; }

make_pdf() {
    local offsets=() table
    echo '%PDF-1.4' >../pdf/page.pdf
    pdf_object '<</Type/Catalog/Pages 2 0 R>>'
    pdf_object '<</Type/Pages/Kids[3 0 R]/Count 1>>'
    pdf_object '<</Type/Page/Parent 2 0 R/MediaBox[0 0 99 99]/Contents 4 0 R/Resources<</Font<</F 5 0 R>>
/XObject<</I 6 0 R>>/ColorSpace<</C[/Separation/A/DeviceGray 7 0 R]>>>>>>'
    pdf_stream '' 'BT /F 9 Tf 9 9 Td (Walk) Tj ET /C cs 1 scn 1 1 8 8 re f q 8 0 0 8 0 0 cm /I Do Q'
    pdf_object '<</Type/Font/Subtype/Type1/BaseFont/Courier/Encoding<</Differences[87/W]>>>>'
    pdf_stream '/Subtype/Image/Width 2/Height 2/BitsPerComponent 8
/ColorSpace[/Indexed/DeviceRGB 1<000000ffffff>]/Filter/ASCIIHexDecode' '00010100>'
    pdf_stream '/FunctionType 0/Domain[0 1]/Range[0 1]/Size[2]/BitsPerSample 8' az
    table=$(wc -c <../pdf/page.pdf)
    {
        printf 'xref\n0 8\n0000000000 65535 f \n'
        printf '%010d 00000 n \n' "${offsets[@]}"
        printf 'trailer\n<</Size 8/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n' "$table"
    } >>../pdf/page.pdf
}

make_images
make_archives
make_pdf
cd ..
rm -r .work
